import os
import subprocess
import sys
from pathlib import Path

import pytest

import symrec

COMMANDS = sorted(path.stem for path in (Path(symrec.__file__).parent / "cli" / "commands").glob("[!_]*.py"))
NORMALS = ["Normal(0, 1)", "Normal(2, 1)"]
SYMREC_COMMAND = [sys.executable, "-m", "symrec"]
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pipes")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_listed_and_has_help(name, run):
    assert f"\n  {name} " in run("--help").out
    status, out, _ = run(name, "-h")
    assert status == 0 and f"Usage: symrec {name}" in out


def test_version(run):
    assert run("--version").out == f"symrec {symrec.__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["derve"], "Did you mean 'derive'"),
        (["derive"], "Missing argument"),
        (["derive", *NORMALS, "--prior", "1"], "--priors"),
        (["derive", *NORMALS, "--priors"], "needs a value"),
        (["derive", *NORMALS, "--digits", "many"], "--digits"),
        (["derive", *NORMALS, "--format", "jsn"], "Did you mean 'json'"),
        (["derive", *NORMALS, "--priors", "-1/2", "3/2"], "must not be negative"),
        (["derive", *NORMALS, "-o", "nowhere/out.txt"], "Cannot write"),
        (["derive", *NORMALS, "--priors=H1=1/4", "H2=1/4", "H1=3/4"], "names a class twice"),
        (["derive", *NORMALS, "--plot-kind", "roc"], "needs a file"),
        (["derive", *NORMALS, "-o", "a.out", "--plot", "a.out"], "two outputs"),
        (["derive", *NORMALS, "-o", "."], "Cannot write"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_with_status_2(arguments, message, run):
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.slow
def test_derive_loads_no_heavy_library_and_writes_utf_8_in_any_locale():
    environment = {**os.environ, "PYTHONIOENCODING": "ascii", "PYTHONPROFILEIMPORTTIME": "1"}
    process = subprocess.run(
        [*SYMREC_COMMAND, "derive", *NORMALS], capture_output=True, encoding="utf-8", env=environment
    )
    assert "Φ(-1)" in process.stdout
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "sympy" in imported_modules and not imported_modules & {
        "scipy",
        "numba",
        "matplotlib",
        "polars",
        "rich",
        "sklearn",
    }


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_full_disk_exits_with_status_2():
    with open("/dev/full", "w") as full_device:
        process = subprocess.run([*SYMREC_COMMAND, "--help"], stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert (process.returncode, process.stderr) == (
        2,
        "symrec: The output cannot be written: No space left on device.\n",
    )


@requires_posix
def test_broken_pipe_exits_with_status_141():
    read_end, write_end = os.pipe()
    os.close(read_end)
    process = subprocess.run([*SYMREC_COMMAND, "--help"], stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (process.returncode, process.stderr) == (141, b"")
