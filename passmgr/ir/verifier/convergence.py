"""The rules of convergence control, for a function that has its tokens. See LLVM's "Convergent Operation Semantics"."""

from __future__ import annotations

from passmgr.ir.dominance import DominatorTree
from passmgr.ir.functions.block import Block
from passmgr.ir.functions.function import Function
from passmgr.ir.instructions.calls import CallBase
from passmgr.ir.verifier.findings import Finding
from passmgr.ir.verifier.intrinsics import family_of

_ENTRY, _ANCHOR, _LOOP = CONTROLS = tuple([f"experimental.convergence.{name}" for name in ("entry", "anchor", "loop")])


def check_convergence(function: Function, dominators: DominatorTree) -> Finding | None:
    tokens: dict[CallBase, CallBase | None] = {}  # For each convergent call, the one whose token controls it.
    for block in function.blocks:
        is_first = True
        for it in block.instructions:
            if isinstance(it, CallBase):
                if message := _check_call(it, is_first, tokens):
                    return it, message
                is_first = is_first and not it.has_attribute("convergent")
    free = [it for it, token in tokens.items() if token is None and family_of(it) not in CONTROLS]
    if free and len(free) < len(tokens):
        return free[0], "a function that controls convergence must give every convergent call a token"
    return _check_nesting(function, dominators, tokens) or _check_cycles(dominators, tokens)


def _check_call(it: CallBase, is_first: bool, tokens: dict[CallBase, CallBase | None]) -> str | None:
    family, given = family_of(it), dict(it.bundles).get("convergencectrl")
    token = given[0] if given and isinstance(given[0], CallBase) else None
    if given is not None and (len(given) != 1 or token is None or family_of(token) not in CONTROLS):
        return 'a "convergencectrl" bundle takes one token of a convergence control intrinsic'
    if token is None and not it.has_attribute("convergent"):
        return None
    tokens[it] = token
    if family in CONTROLS and (token is not None) != (family == _LOOP):
        return f"llvm.{family} {'takes no' if token else 'needs a'} convergence control token"
    if family == _ENTRY and not (it.block is it.function.entry and it.function.attributes.has("convergent")):
        return f"llvm.{family} can stand only in the entry block of a convergent function"
    if family in (_ENTRY, _LOOP) and not is_first:
        return f"no convergent operation may stand before llvm.{family} in its block"
    return None


def _check_nesting(
    function: Function, dominators: DominatorTree, tokens: dict[CallBase, CallBase | None]
) -> Finding | None:
    """To use a token ends the regions of all that were made since, so those may not be used again."""
    live_in: dict[Block, list[CallBase]] = {}
    for block in function.reverse_postorder():
        live = live_in.pop(block, [])
        for it in block.instructions:
            if isinstance(it, CallBase) and it in tokens:
                if token := tokens[it]:
                    if token not in live:
                        return it, "the regions of convergence control tokens must nest"
                    del live[live.index(token) + 1 :]
                if family_of(it) in CONTROLS:
                    live.append(it)
        for successor in block.successors:
            known = live_in.get(successor, live)
            live_in[successor] = [
                each for each in known if each in live and dominators.dominates(each.block, successor)
            ]
    return None


def _check_cycles(dominators: DominatorTree, tokens: dict[CallBase, CallBase | None]) -> Finding | None:
    """Within a cycle, a token from outside it may be used only once: by the `loop` intrinsic of its header."""
    outsiders: dict[Block, list[CallBase]] = {}
    for it, token in tokens.items():
        if token is not None and token.block is not it.block and dominators.is_reachable(it.block):
            outsiders.setdefault(token.block, []).append(it)
    for home, users in outsiders.items():
        for it in users:
            cycle = _cycle_through(it.block, home, dominators)
            is_heart = family_of(it) == _LOOP and all(dominators.dominates(it.block, block) for block in cycle)
            if cycle and not is_heart:
                return it, f"a token from outside a cycle may be used only by llvm.{_LOOP}, in the cycle's header"
    return None


def _cycle_through(start: Block, avoided: Block, dominators: DominatorTree) -> set[Block]:
    """The blocks on the paths from a block back to itself that do not pass through a block that dominates it."""
    sides: list[set[Block]] = []
    for is_forward in (False, True):
        found: set[Block] = set()
        pending = [start]
        while pending and (not sides or start in sides[0]):
            block = pending.pop()
            for other in block.successors if is_forward else block.predecessors:
                if other not in found and other is not avoided and dominators.is_reachable(other):
                    found.add(other)
                    pending.append(other)
        sides.append(found)
    return sides[0] & sides[1]
