import os
import shutil
import sys

import pytest


@pytest.fixture(scope="session")
def tool():
    """Find a system tool. Without it the test is skipped, except in CI, where it fails."""

    def find(name):
        path = shutil.which(name)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name} on the PATH")
        return path

    return find


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep the results of builds out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PASSMGR_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _fork(monkeypatch):
    """Some tests leave threads behind, which would make all later ones spawn. A test that wants to spawn says so."""
    if sys.platform == "linux":
        monkeypatch.setenv("PASSMGR_START_METHOD", "fork")
