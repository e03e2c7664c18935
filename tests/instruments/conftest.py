from pathlib import Path

import pytest

from passmgr.cli import main
from tests.instruments import faulty
from tests.manager import samples


@pytest.fixture
def opt(capsys, tmp_path, monkeypatch):
    """Run `passmgr opt` with the sample passes on in.ll, and give its status, output and error output."""
    monkeypatch.chdir(tmp_path)
    plugins = [f"-load-pass-plugin={module.__file__}" for module in (samples, faulty)]

    def run(*words, text=None):
        Path("in.ll").write_text(samples.diamonds("f", "g") if text is None else text)
        try:
            status = main(["opt", *plugins, *words, "in.ll", "-disable-output"])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run
