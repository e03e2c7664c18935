"""The cache of the parser's tables never decides whether reading works."""

import subprocess
import sys

import pytest

from passmgr.formats.llvm import tables


@pytest.fixture(scope="module")
def real_tables():
    return tables.load_tables()


@pytest.fixture
def compilations(real_tables, monkeypatch, tmp_path):
    """A new cache folder, and a list that grows with each compilation of the grammar."""
    calls = []
    monkeypatch.setenv("PASSMGR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(tables, "_compile", lambda grammar: calls.append(grammar) or real_tables)
    return calls


def test_the_grammar_is_compiled_once(compilations):
    assert tables.load_tables().automaton.actions == tables.load_tables().automaton.actions
    assert len(compilations) == 1


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:999], lambda data: data.replace(b":7", b":8")])
def test_a_damaged_cache_is_replaced(compilations, tmp_path, damage):
    good = tables.load_tables()
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert tables.load_tables().automaton.actions == tables.load_tables().automaton.actions == good.automaton.actions
    assert len(compilations) == 2


def test_a_cache_that_cannot_be_written_is_done_without(compilations, real_tables, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert tables.load_tables() == real_tables


def test_processes_can_start_together_and_later_ones_do_not_import_lark(monkeypatch, tmp_path):
    monkeypatch.setenv("PASSMGR_CACHE_DIR", str(tmp_path))
    script = "import passmgr, sys; print(passmgr.parse('@g = global i8 0'), 'lark' in sys.modules)"
    command = [sys.executable, "-c", script]
    for process in [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]:
        assert process.communicate()[0].startswith(b"@g = global i8 0")
    assert len(list(tmp_path.iterdir())) == 1
    assert subprocess.run(command, capture_output=True, check=True).stdout.split()[-1] == b"False"
