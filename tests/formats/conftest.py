import pytest

import passmgr


@pytest.fixture
def rewritten():
    """The text that comes out once every body has been parsed."""

    def rewrite(text):
        module = passmgr.parse(text, path="in.ll")
        for function in module.definitions:
            assert function.blocks
        return str(module)

    return rewrite
