"""What is too costly for a quick proof, and what tells a real counterexample from a flaw of the model."""

from __future__ import annotations

from itertools import combinations, product

from passmgr import ir
from passmgr_prove.comparison import Comparison
from passmgr_prove.logic import terms, undef
from passmgr_prove.logic.terms import FALSE, TRUE, Term, all_of, any_of, eq, ult
from passmgr_prove.model import blocks
from passmgr_prove.model.blocks import Block
from passmgr_prove.model.calls import PRINTERS
from passmgr_prove.model.side import Access
from passmgr_prove.model.world import OTHER_FUNCTIONS

_MOST_PAIRS = 3000
_MOST_VIEWS = 12


def further_facts(comparison: Comparison) -> Term:
    """Objects do not overlap; and two calls that only read, and find memory the same, do the same."""
    world, facts = comparison.world, []
    tags = _unknown_tags(comparison)
    for side in (comparison.source, comparison.target) if world.address_bits >= 32 else ():
        known = [block for block in (*world.blocks.values(), *side.allocas) if block.is_apart and _is_modest(block)]
        facts += [world.objects.are_disjoint(a.tag, b.tag) for a, b in combinations(known, 2)]
        facts += [
            world.objects.are_disjoint(block.tag, tag) | ~eq(world.objects.last_alive(tag), -1)
            for block, tag in product(known, tags)
        ]
    views = [(view, number) for view, number in world.views.items() if not any(part.undefs for part in view)]
    for index, ((a, first), (b, second)) in enumerate(combinations(views[:_MOST_VIEWS], 2)):
        if len(a) == len(b):
            probes = (world.probe, world.outer_probe.args[0])
            own = {
                probe: terms.variable(("where views differ", index, probe.width, probe is world.probe), probe.width)
                for probe in probes
            }
            facts.append(~terms.substitute(all_of(map(eq, a, b)), own) | eq(first, second))
    return all_of(facts[-_MOST_PAIRS:])


def doubts(comparison: Comparison) -> dict[Term, str]:
    """The conditions under which a counterexample proves nothing, the most telling first."""
    world, source, target = comparison.world, comparison.source, comparison.target
    found: dict[Term, str] = {}

    def doubt(when: Term | bool, reason: str) -> None:
        found.setdefault(undef.settled(when if isinstance(when, Term) else terms.truth(when)), reason)

    for when, reason in (*source.doubts.items(), *target.doubts.items(), *world.doubts.items()):
        doubt(when, reason)
    for failure in comparison.failures:
        doubt(failure.when & failure.doubt, failure.reason)
    is_across = world.source.module is not world.target.module
    doubt(
        is_across and world.source.is_local and world.source.module.is_used(world.source),
        f"{OTHER_FUNCTIONS}, such as its callers",
    )
    for name, ways in target.callees.items():
        is_indirect = "" in source.callees or "" in target.callees
        doubt(
            not ways <= source.callees.get(name, ways) or (is_indirect and name not in source.callees),
            "a call changed its callee or its attributes",
        )
    doubt("" in source.callees and "" not in target.callees and bool(target.callees), "an indirect call became direct")
    _doubt_events(comparison, found)
    tags = _unknown_tags(comparison)
    has_events = any_of(
        event.state.guard
        for event in source.events
        if not world.setting.follows_calls or event.at.is_used or not _prints(event.at)
    )
    for number, block in world.blocks.items():
        is_named = any_of(eq(tag, number) for tag in tags)
        if world.is_constant(number):
            doubt(is_named, f"an unknown pointer points to {block.name}")
        elif isinstance(block.origin, ir.GlobalVariable) and block.origin.is_local:
            doubt(
                is_named | has_events | terms.truth(is_across),
                f"{OTHER_FUNCTIONS}, such as those that use {block.name}",
            )
    for pointer in world.unknown_pointers:
        doubt(eq(pointer.bits, 0) & ~eq(pointer.block, blocks.NULL), "a null pointer is based on an object")
    unusual = len(world.views) > _MOST_VIEWS or len({len(view) for view in world.views}) > 1
    has_undef = len(world.views) > 1 and any(part.undefs for view in world.views for part in view)
    doubt(unusual or has_undef, "what calls read is only estimated")
    doubt(_overlap(comparison, tags), "two objects overlap")
    doubt(_aliasing(comparison, source.accesses), "!tbaa and !alias.scope are not modelled")
    found.pop(FALSE, None)
    return found


def _prints(instruction: ir.Instruction) -> bool:
    callee = instruction.called_function if isinstance(instruction, ir.CallBase) else None
    return callee is not None and callee.name in PRINTERS


def _doubt_events(comparison: Comparison, found: dict[Term, str]) -> None:
    """Calls that touch only some memory may be dropped, merged or reordered, which the model does not allow."""
    source, target = comparison.source, comparison.target
    restricted = [event for side in (source, target) for event in side.events if event.is_restricted]
    reason = "calls that touch only some memory are modelled only in their order"
    for event in restricted:
        call = event.at
        assert isinstance(call, ir.CallBase)
        if max(len(source.events), len(target.events)) > 1 or call.will_return or not call.memory.other.reads:
            blamed = [
                each
                for each in comparison.failures
                if each.kind in ("callee", "events", "argument", "ending") or each.source
            ]
            is_final = call.has_attribute("noreturn") and not call.memory.arguments.writes
            found.setdefault(FALSE if is_final else undef.settled(any_of(each.when for each in blamed)), reason)
        freed = any_of(
            eq(comparison.world.objects.last_alive(tag), event.state.frees) for tag in _unknown_tags(comparison)
        )
        found.setdefault(event.state.guard & freed, "a call that touches only some memory frees an object")
    for number in source.exposed:
        ever = [
            any_of(each.state.guard & each.state.escaped.get(number, FALSE) for each in side.events)
            for side in (source, target)
        ]
        found.setdefault(ever[0] & ~ever[1] if target.events else FALSE, "an alloca escapes on one side only")


def _unknown_tags(comparison: Comparison) -> list[Term]:
    leaves = terms.postorder([pointer.block for pointer in comparison.world.unknown_pointers], blocks.arms)
    return [leaf for leaf in leaves if leaf.op == "among"]


def _is_modest(block: Block) -> bool:
    """So that there is sure to be room for it beside the others."""
    return block.size is not None and block.size.op == "const" and 0 < block.size.detail < 1 << 20


def _overlap(comparison: Comparison, tags: list[Term]) -> Term:
    world, overlaps = comparison.world, []
    for side in (comparison.source, comparison.target):
        every = [*tags, *(block.tag for block in (*world.blocks.values(), *side.allocas))]
        if len(every) ** 2 > 2 * _MOST_PAIRS:
            return TRUE
        overlaps += [~world.objects.are_disjoint(a, b) for a, b in combinations(every, 2)]
    return any_of(overlaps)


def _aliasing(comparison: Comparison, accesses: list[Access]) -> Term:
    """Two accesses meet, although their metadata may say that they cannot."""
    clashes = []
    for a, b in combinations(accesses, 2):
        may_clash = (a.is_write or b.is_write) and (a.type != b.type or a.is_scoped or b.is_scoped)
        if may_clash and (same := comparison.world.objects.same(a.pointer.block, b.pointer.block)) is not FALSE:
            meet = ult(a.pointer.bits - b.pointer.bits, b.length) | ult(b.pointer.bits - a.pointer.bits, a.length)
            clashes.append(a.guard & b.guard & same & meet)
        if len(clashes) > _MOST_PAIRS:
            return TRUE
    return any_of(clashes)
