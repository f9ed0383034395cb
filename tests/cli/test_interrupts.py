import os
import random
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the supervisor needs Linux")

# Each runs for minutes in one native call.
NATIVE_CALLS = {
    "flint": ("import flint", "flint.fmpz((2**521 - 1) * (2**607 - 1) * (10**150 + 67)).factor()"),
    "arb": ("import flint; flint.ctx.prec = 10**7", "flint.arb(0.3).zeta()"),
    "polars": (
        "import polars as pl; rows = pl.select(a=pl.int_range(10**6)).lazy()",
        "rows.join(rows, how='cross').select((pl.col('a').sin() * pl.col('a_right')).sum()).collect()",
    ),
    "integer power": ("", "9**9**9"),
}
# A command that has finished one output, and is in the middle of another.
PROGRAM = """
import sys
import symrec.cli.dispatch
from symrec.cli import run_process
from symrec.files.atomic import open_atomic

def dispatch(arguments):
    {setup}
    with open_atomic("finished.txt") as stream:
        stream.write(b"new")
    with open_atomic("partial.txt") as stream:
        stream.write(b"new")
        print("ready", flush=True)
        {call}
    return 0

symrec.cli.dispatch.dispatch_command = dispatch
sys.exit(run_process())
"""
TIMEOUT = 20


@contextmanager
def start_command(directory, setup, call, sigint_action=signal.SIG_DFL):
    (directory / "finished.txt").write_text("old")
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM.format(setup=setup, call=call)],
        cwd=directory,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, sigint_action),
    ) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            process.kill()


def read_files(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


@pytest.mark.slow
@pytest.mark.parametrize("library", NATIVE_CALLS)
def test_ctrl_c_ends_a_native_call_and_changes_no_file(library, tmp_path):
    with start_command(tmp_path, *NATIVE_CALLS[library]) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(random.Random(library).uniform(0.05, 0.3))
        os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate(timeout=TIMEOUT), process.returncode) == ((b"", b""), 130)
    assert read_files(tmp_path) == {"finished.txt": "old"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_to_the_supervisor_alone_stops_the_command(name, tmp_path):
    with start_command(tmp_path, "", "9**9**9") as process:
        process.send_signal(signal.Signals[name])
        process.communicate(timeout=TIMEOUT)
        assert process.returncode == 128 + signal.Signals[name]
    assert read_files(tmp_path) == {"finished.txt": "old"}


def test_the_command_does_not_outlive_a_killed_supervisor(tmp_path):
    with start_command(tmp_path, "", "9**9**9") as process:
        process.kill()
        # The pipes close only when the child has exited.
        assert process.communicate(timeout=TIMEOUT) == (b"", b"")


def test_a_killed_command_leaves_no_temporary_file(tmp_path):
    with start_command(tmp_path, "import signal", "signal.raise_signal(signal.SIGKILL)") as process:
        assert process.wait(TIMEOUT) == 137
    assert read_files(tmp_path) == {"finished.txt": "old"}


def test_an_inherited_sig_ign_stays_in_force(tmp_path):
    with start_command(tmp_path, "", "sys.stdin.read()", signal.SIG_IGN) as process:
        os.killpg(process.pid, signal.SIGINT)
        process.communicate(timeout=TIMEOUT)
        assert process.returncode == 0
    assert read_files(tmp_path) == {"finished.txt": "new", "partial.txt": "new"}


def test_main_leaves_signal_handling_unchanged(monkeypatch, capsys):
    from symrec.cli import main

    def get_signal_state():
        return list(map(signal.getsignal, signal.valid_signals())), signal.pthread_sigmask(signal.SIG_BLOCK, [])

    before = get_signal_state()
    monkeypatch.setattr(sys, "argv", ["symrec", "--version"])
    assert main() == main(["--version"]) == 0
    assert get_signal_state() == before and capsys.readouterr().out.count("symrec") == 2
