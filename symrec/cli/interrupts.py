"""A supervisor process that ends a command on Ctrl-C.

Python runs signal handlers only between bytecodes, so no handler in the command's own process can interrupt a long
native call. The default action of SIGINT could, but it would leave temporary files behind, and Polars replaces it.
"""

import ctypes
import mmap
import os
import signal
from contextlib import suppress

from symrec.files.atomic import temporary_file_listeners

_PR_SET_PDEATHSIG = 1
_JOURNAL_BYTES = 1 << 26
_ERASE_LINE_AND_SHOW_CURSOR = b"\r\x1b[2K\x1b[?25h"


def fork_supervisor() -> None:
    """Fork, and return only in the child. The parent exits with the child's status, or with 128 + the signal number.

    Requires Linux, and a process that has not started any thread.
    """
    # An inherited SIG_IGN, as under nohup, stays in force.
    stop_signals = {
        signal_number
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(signal_number) != signal.SIG_IGN
    }
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # The child keeps this mask, so only the supervisor reacts to a signal that is sent to the process group.
    signal.pthread_sigmask(signal.SIG_BLOCK, {*stop_signals, signal.SIGCHLD})
    # Shared memory for the NUL-terminated paths of temporary files. Pages are allocated on first use.
    journal = mmap.mmap(-1, _JOURNAL_BYTES)
    supervisor_pid = os.getpid()
    if child_pid := os.fork():
        status = _wait_for_child(child_pid, stop_signals)
        if status > 128:
            _delete_temporary_files(journal)
        os._exit(status)
    # The child must not outlive a supervisor that receives SIGKILL.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != supervisor_pid:
        os._exit(1)
    temporary_file_listeners.append(lambda path: journal.write(os.fsencode(path) + b"\0"))


def _wait_for_child(child_pid: int, stop_signals: set[signal.Signals]) -> int:
    """Return the exit status as a shell reports it. Any of ``stop_signals`` kills the child."""
    while (signal_number := signal.sigwait({*stop_signals, signal.SIGCHLD})) == signal.SIGCHLD:
        exited_pid, wait_status = os.waitpid(child_pid, os.WNOHANG)
        if exited_pid:
            exit_code = os.waitstatus_to_exitcode(wait_status)
            return exit_code if exit_code >= 0 else 128 - exit_code
    os.kill(child_pid, signal.SIGKILL)
    os.waitpid(child_pid, 0)
    if os.isatty(2):
        with suppress(OSError):
            # A progress bar hides the cursor.
            os.write(2, _ERASE_LINE_AND_SHOW_CURSOR)
    return 128 + signal_number


def _delete_temporary_files(journal: mmap.mmap) -> None:
    for path in journal[: journal.find(b"\0\0")].split(b"\0"):
        with suppress(OSError):
            os.unlink(path)
