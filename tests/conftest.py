import os
import shutil
from typing import NamedTuple

import pytest

from symrec.cli import main


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Return a function that runs the ``symrec`` command in this process, with ``tmp_path`` as working directory."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return CommandResult(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def require():
    """Return a function that finds a program's path. If the program is missing, the test is skipped, or fails in CI."""

    def require(program):
        if path := shutil.which(program):
            return path
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is not installed")

    return require
