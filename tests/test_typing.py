"""The scripts in ``tests/typing`` follow the docs. Both type checkers accept them, but for their mistyped options."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ["mypy", "--config-file", "tests/typing/mypy.ini", "tests/typing"],
        ["pyright", "--project", "tests/typing", "--pythonpath", sys.executable],
    ],
    ids=lambda command: command[0],
)
def test_usage_scripts_type_check(command):
    result = subprocess.run([sys.executable, "-m", *command], cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
