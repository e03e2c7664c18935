"""Simplify the globals whose every use is in sight."""

from __future__ import annotations

import passmgr
from passmgr.ir import CallBase, Function, Global, GlobalAlias, Module
from passmgr.transforms import signature_obstacle
from passmgr_ipo.globaldce import remove_globals, unreachable_globals
from passmgr_ipo.globalopt.constructors import run_constructors
from passmgr_ipo.globalopt.variables import optimize_variable
from passmgr_ipo.linkage import has_only_known_calls, is_private_memory

_MOST_ROUNDS = 3


class GlobalOpt(passmgr.ModulePass):
    """Fold variables that never change, drop those that are never read, and run simple constructors."""

    name = "globalopt"
    adds_effects = False

    def run(self, module: Module, analyses: passmgr.Analyses) -> None:
        """To fold or drop one variable may leave another with only plain uses, so there may be several rounds."""
        for alias in module.aliases:
            self.count("aliases resolved", _resolve(alias))
        self.count("constructors evaluated", run_constructors(module))
        for _ in range(_MOST_ROUNDS):
            remove_globals(unreachable_globals(module))
            done = [what for each in module.variables if is_private_memory(each) for what in optimize_variable(each)]
            for what in done:
                self.count(what)
            if not done:
                break
        for function in module.definitions:
            self.count("functions made fastcc", _use_fast_convention(function))


def _resolve(alias: GlobalAlias) -> bool:
    """Have code name what an alias stands for, which lets a call be inlined."""
    target = alias.aliasee
    if alias.is_ifunc or not isinstance(target, Global) or isinstance(target, GlobalAlias):
        return False
    if not all(each.is_dso_local and not each.is_interposable for each in (alias, target)):
        return False
    # The linker may take either from another module, where they need not be one.
    if any(each.linkage.endswith("_odr") for each in (alias, target)) and not isinstance(target, Function):
        return False
    if (target.is_local and target.comdat) or not alias.module.users_of(alias):
        return False
    alias.replace_uses(target, where=lambda user: not isinstance(user, Global))
    return True


def _use_fast_convention(function: Function) -> bool:
    if function.convention or function.function_type.variadic or not has_only_known_calls(function):
        return False
    calls = [user for user in function.users if isinstance(user, CallBase)]
    if any(call.convention for call in calls) or signature_obstacle(function):
        return False
    function.convention = "fastcc"
    for call in calls:
        call.convention = "fastcc"
    return True
