import sys
import textwrap

import pytest


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a distribution with one plugin module, as pip would lay it out."""
    monkeypatch.syspath_prepend(tmp_path)
    modules = []

    def install(distribution, source):
        module = distribution.replace("-", "_")
        modules.append(module)
        (tmp_path / f"{module}.py").write_text("from passmgr import *\n" + textwrap.dedent(source))
        folder = tmp_path / f"{module}-1.0.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.0\n")
        (folder / "entry_points.txt").write_text(f"[passmgr]\nplugin = {module}\n")
        (folder / "RECORD").write_text(f"{folder.name}/RECORD,,\n")
        return folder

    yield install
    for module in modules:
        sys.modules.pop(module, None)
