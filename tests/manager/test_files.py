import errno
import os

import pytest

import passmgr
from passmgr import FileError
from tests.manager import samples


@pytest.fixture
def module():
    return passmgr.parse(samples.diamonds("f"))


def test_what_is_written_reads_back(tmp_path, module):
    passmgr.write(module, tmp_path / "a.ll")
    assert str(passmgr.read(tmp_path / "a.ll")) == str(module)


def test_a_link_and_permissions_survive(tmp_path, module):
    target, link = tmp_path / "target.ll", tmp_path / "link.ll"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    passmgr.write(module, link)
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == (str(module), 0o640)


def test_a_pipe_is_written_in_place(tmp_path, module):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    passmgr.write(module, tmp_path / "pipe")
    assert os.read(reader, 10_000).decode() == str(module)
    os.close(reader)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, module, monkeypatch):
    def full(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a.ll").write_text("old")
    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(FileError, match=r"cannot write .*a\.ll: No space left"):
        passmgr.write(module, tmp_path / "a.ll")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_what_cannot_be_opened_is_named(tmp_path, module):
    with pytest.raises(FileError, match=r"cannot read .*absent\.ll: No such file"):
        passmgr.read(tmp_path / "absent.ll")
    with pytest.raises(FileError, match="Is a directory"):
        passmgr.write(module, tmp_path)
    with pytest.raises(FileError, match="did you mean 'llvm'"):
        passmgr.parse("", format="lvm")
