"""Take a module for the whole program, and make its definitions internal so that other passes may change them."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

import passmgr
from passmgr.ir import Global, GlobalAlias, GlobalVariable, Module
from passmgr_ipo.globaldce import comdat_of

# The system calls `main`, and the code generator may add uses of the rest.
_ALWAYS_PUBLIC = frozenset(
    {
        "main",
        "memcpy",
        "memmove",
        "memset",
        "memcmp",
        "bcmp",
        "__stack_chk_fail",
        "__stack_chk_guard",
        "__ssp_canary_word",
    }
)


class Internalize(passmgr.ModulePass):
    """Give internal linkage to every definition but `main` and those that are named."""

    name = "internalize"
    adds_effects = False

    class Options(passmgr.Options):
        preserve_gv: str | list[str] = passmgr.option("", "A name to leave public, or a list of them; * and ? are wild")

    def run(self, module: Module, analyses: passmgr.Analyses) -> None:
        """A comdat stays public as a whole if any member does."""
        wanted = self.options.preserve_gv
        patterns = [wanted] if isinstance(wanted, str) else wanted
        names = _ALWAYS_PUBLIC.union(re.findall(r"[\w.$]+", module.assembly))
        used = {*module.used, *module.compiler_used}

        def stays(item: Global) -> bool:
            return item in used or item.name in names or any(each and fnmatchcase(item.name, each) for each in patterns)

        public = {item for item in module.globals if not item.is_local and (_must_stay(item) or stays(item))}
        public_comdats = set(filter(None, map(comdat_of, public)))
        for item in [each for each in module.globals if each not in public and comdat_of(each) not in public_comdats]:
            if not item.is_local:
                item.linkage = "internal"
                self.count("definitions internalized")
            if not isinstance(item, GlobalAlias):
                item.comdat = None  # The linker must not drop it for another module's group of that name.


def _must_stay(item: Global) -> bool:
    if item.is_declaration or item.linkage in ("available_externally", "appending") or item.name.startswith("llvm."):
        return True
    return item.dll_storage == "dllexport" or (isinstance(item, GlobalVariable) and item.is_externally_initialized)
