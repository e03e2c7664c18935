"""Import on first use, so that a run pays only for the passes that it names."""

import time

IMPORTED_AT = time.time()
"""When passmgr was imported. A file that is newer may not hold the code that runs."""

TYPE_CHECKING = False  # Even `typing` is not imported yet: the command must first be ready for Ctrl-C.
if TYPE_CHECKING:
    from collections.abc import Mapping


def export_lazily(package: str, homes: "Mapping[str, str]") -> None:
    """Give a package names that are imported when first used. Call it in `__init__.py`, with `__name__`.

    `homes` maps each module to the names that it has, between spaces. A module's name may be relative, as in ".gvn".
    """
    import sys

    namespace = vars(sys.modules[package])
    home_of = {name: home for home, names in homes.items() for name in names.split()}

    def find(name: str) -> object:
        from importlib import import_module

        if name in home_of:
            namespace[name] = getattr(import_module(home_of[name], package), name)
            return namespace[name]
        if any(f"{home}.".startswith(f".{name}.") for home in homes):  # An eager import would have brought it in.
            return import_module(f".{name}", package)
        raise AttributeError(f"module '{package}' has no attribute '{name}'")

    namespace.update(__getattr__=find, __dir__=lambda: sorted({*namespace, *home_of}))
