"""Proofs in tests. The kit only asks: an installed plugin that answers `passmgr_check_refinement` does the proving."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from passmgr.errors import Error
from passmgr.ir import Function, Module, verify
from passmgr.manager.files import parse
from passmgr.manager.manager import PipelineLike
from passmgr.manager.plugins.registry import Registry, hook_manager
from passmgr.testing.transforms import optimize

_HOOK = "passmgr_check_refinement"


def can_prove() -> bool:
    """Whether a prover is installed, as `assert_refines` and `assert_proves` need."""
    return _prover() is not None


def assert_refines(before: str | Module, after: str | Module, *, allow_bounded: bool = False) -> None:
    """Prove that each function of `after` refines its namesake in `before`, or the only one refines the only one.

    It fails with a counterexample, or with the reason why there is no proof. `allow_bounded` accepts a proof that
    holds only within a limit, such as a few turns of each loop.
    """
    __tracebackhide__ = True
    prover = _prover()
    if prover is None:
        raise Error("this check needs a prover, and no installed plugin offers one: see docs/prove.md")
    for old, new in _pairs(_checked(before, "<before>"), _checked(after, "<after>")):
        verdict, explanation = prover(before=old, after=new)
        if verdict != "correct" and not (allow_bounded and verdict == "bounded"):
            listing = "" if verdict == "wrong" else f"\n\n{new}"
            raise AssertionError(f"the change to {old.text} is {verdict}: {explanation}{listing}")


def assert_proves(passes: PipelineLike, before: str, *, allow_bounded: bool = False, **keywords: Any) -> str:
    """Run `passes` on `before`, and check the result with `assert_refines`. Return the optimised text."""
    __tracebackhide__ = True
    after = optimize(passes, before, **keywords)
    assert_refines(parse(before, keywords.get("format", "llvm")), after, allow_bounded=allow_bounded)
    return after


def _prover() -> Callable[..., tuple[str, str]] | None:
    offered = [plugin.hooks for plugin in Registry().plugins if hasattr(plugin.hooks, _HOOK)]
    return getattr(hook_manager(offered).hook, _HOOK) if offered else None


def _checked(ir: str | Module, path: str) -> Module:
    module = parse(ir, path=path) if isinstance(ir, str) else ir
    verify(module)
    return module


def _pairs(before: Module, after: Module) -> list[tuple[Function, Function]]:
    if len(before.definitions) == len(after.definitions) == 1:
        return [(before.definitions[0], after.definitions[0])]
    defined = {function.text: function for function in after.definitions}
    missing = [old.text for old in before.definitions if old.text not in defined and not old.is_local]
    pairs = [(old, defined[old.text]) for old in before.definitions if old.text in defined]
    if missing or not pairs:
        raise AssertionError(f"{missing[0]} is no longer defined" if missing else "there is no function to compare")
    return pairs
