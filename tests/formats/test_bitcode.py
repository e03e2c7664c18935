import pytest

import passmgr
from passmgr.formats.llvm.opt_tool import find_opt

TEXT = "define i32 @f(i32 %x) {\n  %y = add nsw i32 %x, 1\n  ret i32 %y\n}\n"


@pytest.fixture
def fake_opt(tmp_path, monkeypatch):
    """Makes programs that only report a version, in a folder that is the whole PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("PASSMGR_OPT", raising=False)

    def make(name, says):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\necho '{says}'\n")
        path.chmod(0o755)
        return str(path)

    return make


def test_bitcode_is_written_and_read(tool, tmp_path, monkeypatch):
    monkeypatch.setenv("PASSMGR_OPT", tool("opt-22"))
    passmgr.write(passmgr.parse(TEXT), tmp_path / "f.bc")
    assert (tmp_path / "f.bc").read_bytes().startswith(b"BC\xc0\xde")
    assert str(passmgr.read(tmp_path / "f.bc").function("f")) == TEXT


def test_damaged_bitcode_is_an_error_that_names_the_file(tool, tmp_path, monkeypatch):
    monkeypatch.setenv("PASSMGR_OPT", tool("opt-22"))
    (tmp_path / "f.bc").write_bytes(b"BC\xc0\xde\x35\x14\0\0")
    with pytest.raises(passmgr.Error, match=r"cannot read .*f\.bc"):
        passmgr.read(tmp_path / "f.bc")


def test_the_newest_opt_is_chosen(fake_opt):
    fake_opt("opt", "LLVM version 17.0.1")
    fake_opt("opt-9", "LLVM version 9.0.0")
    newest = fake_opt("opt-19", "LLVM version 19.1.0")
    assert find_opt("go on").path == newest


def test_the_variable_overrides_the_path(fake_opt, monkeypatch):
    fake_opt("opt-19", "LLVM version 19.1.0")
    monkeypatch.setenv("PASSMGR_OPT", fake_opt("mine", "LLVM version 15.0.7"))
    assert find_opt("go on").version == 15


def test_a_missing_or_old_opt_gets_a_plain_message(fake_opt, tmp_path, monkeypatch):
    module = passmgr.parse(TEXT)
    with pytest.raises(passmgr.Error, match="cannot write bitcode: LLVM's opt is not on the PATH"):
        passmgr.write(module, tmp_path / "f.bc")
    fake_opt("opt", "LLVM version 14.0.6")
    with pytest.raises(passmgr.Error, match="from LLVM 14, which is too old"):
        passmgr.write(module, tmp_path / "f.bc")
    monkeypatch.setenv("PASSMGR_OPT", "nowhere")
    with pytest.raises(passmgr.Error, match="'nowhere', which is not a program"):
        passmgr.write(module, tmp_path / "f.bc")
    monkeypatch.setenv("PASSMGR_OPT", fake_opt("other", "hello"))
    with pytest.raises(passmgr.Error, match="does not report an LLVM version"):
        passmgr.write(module, tmp_path / "f.bc")
    assert not (tmp_path / "f.bc").exists()
