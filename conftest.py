import os
import shutil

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
