import os

import pytest

from symrec import SymrecError
from symrec.files.atomic import open_atomic


def test_interrupted_write_preserves_target_and_removes_temporary_file(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), open_atomic(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert os.listdir(tmp_path) == ["a.txt"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_symlinks_and_permissions_are_preserved(tmp_path):
    target, link = tmp_path / "a.txt", tmp_path / "link.txt"
    target.touch(0o600)
    link.symlink_to(target)
    with open_atomic(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_error_names_missing_directory(tmp_path):
    with pytest.raises(SymrecError, match=r"Cannot write .*nowhere"), open_atomic(tmp_path / "nowhere" / "a.txt"):
        pass
