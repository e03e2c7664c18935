import subprocess
import sys
import tomllib

import pytest

import passmgr
from passmgr.cli import main
from passmgr.testing import can_prove


@pytest.mark.parametrize(("name", "package"), [("my-pass", "my_pass"), ("pass", "pass_pass"), ("json", "json_pass")])
def test_the_package_passes_its_own_test(tmp_path, name, package):
    folder = tmp_path / name
    assert main(["new-plugin", str(folder)]) == 0
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert project["entry-points"] == {"passmgr": {name: package}}
    assert passmgr.PassManager(name, plugins=[folder / "src" / package / "__init__.py"]).pipeline == name
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, capture_output=True, text=True)
    assert ("5 passed" if can_prove() else "2 passed, 3 skipped") in done.stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [("dce", "is taken"), ("default", "is taken"), ("2x", "cannot name"), ('a"b', "cannot name"), ("mine", "exists")],
)
def test_a_bad_name_is_refused_and_nothing_is_touched(tmp_path, capsys, name, message):
    (tmp_path / "mine").mkdir()
    assert main(["new-plugin", str(tmp_path / name)]) == 1
    assert message in capsys.readouterr().err
    assert list(tmp_path.rglob("*")) == [tmp_path / "mine"]
