"""The formula that says how the target can fail to refine the source."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial

from passmgr import ir
from passmgr_prove.logic import conditions, terms
from passmgr_prove.logic.terms import FALSE, TRUE, Term, all_of, any_of, eq
from passmgr_prove.model import blocks, walk
from passmgr_prove.model.blocks import Block, tag_of
from passmgr_prove.model.memory import Place
from passmgr_prove.model.side import Event, Exit, Side, State, merged_exit
from passmgr_prove.model.values import Lane, NotModelled, Value, refines, undefs_of
from passmgr_prove.model.world import Setting, World

_OF_FUNCTIONS = ("speculatable", "allockind", "allocsize")
_OF_CALLERS = ("nofree", "nosync", "norecurse", "nocallback", "mustprogress")
_OF_PARAMETERS = (
    "noalias",
    "nofree",
    "initializes",
    "dead_on_unwind",
    "dead_on_return",
    "writable",
    "inalloca",
    "preallocated",
)
_OF_PASSING = ("byval", "byref", "sret", "zeroext", "signext", "inreg")


@dataclass
class Failure:
    """A way for the two sides to part. With a `doubt`, it may be only the model that parts."""

    when: Term
    kind: str
    source: ir.Instruction | None = None
    target: ir.Instruction | None = None
    old: Value = ()
    new: Value = ()
    detail: object = None
    doubt: Term = FALSE
    reason: str = ""


class Comparison:
    """Both sides, modelled in one world, and the `failures` that the terms alone do not rule out."""

    def __init__(self, source: ir.Function, target: ir.Function, setting: Setting) -> None:
        if source.function_type.text != target.function_type.text:
            raise NotModelled("a change of the function's type")
        self.world: World = World(source, target, setting)
        self.target = Side(self.world, False, {})
        walk.run(self.target)
        self.source = self._run_source()
        self.source_variables: dict[Term, Term] = {}
        """The source's own names for uses of undef, each with the shared name that it replaces."""
        self.failures: list[Failure] = []
        self._compare_headers()
        for when, hazard in self.target.hazards.items():
            if when not in self.source.hazards or not setting.shares_choices:
                self.failures.append(Failure(when, "undefined", None, hazard.at, detail=hazard.what))
        for old, new, when in _pairs(self.source.events, self.target.events):
            self._compare_events(old, new, when)
        self._compare_exits()
        self.source_is_undefined = any_of(self._own((Lane(when),))[0].bits for when in self.source.hazards)

    def _run_source(self) -> Side:
        """Allocas are paired in order; or, if those that others see then disagree, by who sees them."""
        guess = _in_order(self.world.source, self.target.allocas)
        side = Side(self.world, True, guess)
        walk.run(side)
        better = _by_exposure(side, self.target)
        if all(side.allocas[index].tag is partner.tag for index, partner in better.items()):
            return side
        used = {partner.tag for partner in better.values()}
        side = Side(self.world, True, {index: each for index, each in guess.items() if each.tag not in used} | better)
        walk.run(side)
        return side

    def _own(self, value: Value) -> Value:
        """The source picks its undef anew for each thing that is observed, and after seeing what the target picked."""
        if self.world.setting.shares_choices or not (undefs := undefs_of(value)):
            return value
        names = {}
        for each in sorted(undefs, key=lambda each: each.serial):
            names[each] = terms.node("undef", each.width, (), (("of the source", len(self.source_variables)), 0))
            self.source_variables[names[each]] = each
        return tuple([lane.replacing(names) for lane in value])

    def _fail(self, failure: Failure) -> None:
        if failure.when is not FALSE:
            self.failures.append(failure)

    def _compare_values(self, failure: Failure, untagged: Sequence[Term]) -> None:
        """Add a failure for when its new value does not refine its old one."""
        if failure.old == failure.new:
            return
        failure.old = self._own(failure.old)
        failure.when &= ~refines(failure.old, failure.new, untagged)
        for old, new in zip(failure.old, failure.new, strict=True):
            if old.tag is not None and old.tag is not new.tag and failure.doubt is FALSE:
                are_hidden = self.world.objects.is_hidden(old.tag) & self.world.objects.is_hidden(new.block)
                differ = ~old.poison & ~new.poison & ~eq(old.tag, new.block)
                is_integer = eq(old.tag, blocks.INTEGER), eq(new.block, blocks.INTEGER)
                failure.doubt = differ & (
                    (are_hidden & ~is_integer[0] & ~is_integer[1]) | (is_integer[1] & eq(old.bits, new.bits))
                )
                failure.reason = "the two sides differ only in which alloca, or which provenance, a pointer has"
        self._fail(failure)

    def _compare_memory(
        self, old: Event | Exit, new: Event | Exit, when: Term, sees: Callable[[Term], Term], hidden: Sequence[int]
    ) -> None:
        world = self.world
        for tag in (world.outer_probe, *map(tag_of, hidden)):
            if (is_seen := sees(tag)) is FALSE:
                continue
            place = Place(tag, world.probe, 1, 1)
            bytes = [world.reader.read(each.state.memory, place) for each in (old, new)]
            if bytes[0] != bytes[1]:
                a, b = ((Lane(each.bits, each.poison[0], each.tags[0]),) for each in bytes)
                is_there = terms.ule(world.objects.base(tag), world.probe) & terms.ult(
                    world.probe, world.objects.end(tag)
                )
                failure = Failure(when & is_seen & is_there, "memory", old.at, new.at, a, b, tag)
                self._compare_values(failure, (tag_of(blocks.INTEGER), *world.untagged))

    def _compare_events(self, old: Event, new: Event, when: Term) -> None:
        failure = partial(Failure, source=old.at, target=new.at)
        same_callee = self._same_callee(old.callee, new.callee) if old.signature == new.signature else FALSE
        self._fail(failure(when & ~same_callee, "callee"))
        if (when := when & same_callee) is FALSE:
            return
        if not new.promises <= old.promises:
            self._fail(failure(when, "promise", doubt=TRUE, reason="a call promises more of its callee than it did"))
        if new.hands_frame_to_tail and "tail" not in old.promises:
            self._fail(failure(when, "undefined", detail="the callee of a tail call may not access an alloca"))
        for index, (a, b) in enumerate(zip(old.arguments, new.arguments, strict=True)):
            self._compare_values(failure(when, "argument", old=a, new=b, detail=index), self.world.untagged)
        self._compare_memory(old, new, when, old.sees, sorted(self.source.exposed))
        for number in sorted(self.target.exposed):
            escaped = [each.state.escaped.get(number, FALSE) for each in (old, new)]
            dead = [each.state.dead.get(number, FALSE) for each in (old, new)]
            differs = (escaped[1] & ~escaped[0]) | (dead[1] & ~dead[0] & old.sees(tag_of(number)))
            reason = "an alloca escapes, or is dead, on one side only"
            self._fail(failure(when & differs, "escape", doubt=TRUE, reason=reason))

    def _same_callee(self, old: ir.Function | Lane | str, new: ir.Function | Lane | str) -> Term:
        if not isinstance(old, Lane) and not isinstance(new, Lane):
            return terms.truth(len({each if isinstance(each, str) else each.text for each in (old, new)}) == 1)
        if isinstance(old, str) or isinstance(new, str):
            return FALSE
        a, b = (each if isinstance(each, Lane) else self.world.address_of(each) for each in (old, new))
        return eq(a.bits, b.bits)

    def _compare_exits(self) -> None:
        kept = [number for number, block in self.world.blocks.items() if number > blocks.HIDDEN and block.size is None]
        for ending in ("returns", "unwinds", "never returns"):
            olds, news = ([exit for exit in side.exits if exit.ending == ending] for side in (self.source, self.target))
            by_guard, unmatched = {exit.state.guard: exit for exit in olds}, None
            for new in news:
                old, when = by_guard.get(new.state.guard), new.state.guard
                if old is None and olds:
                    old = unmatched = unmatched or merged_exit(olds)
                self._fail(
                    Failure(
                        conditions.both(when, ~old.state.guard) if old else when, "ending", None, new.at, detail=ending
                    )
                )
                if old is None:
                    continue
                when &= old.state.guard
                self._fail(Failure(when & ~eq(old.state.time, new.state.time), "events", None, new.at))
                self._compare_values(Failure(when, ending, None, new.at, old.value, new.value), self.world.untagged)
                if ending != "never returns":
                    self._compare_memory(old, new, when, lambda tag: TRUE, kept)

    def _compare_headers(self) -> None:
        """What is modelled of attributes has become poison and undefined behaviour. The rest may not grow."""
        old, new = self.world.source, self.world.target
        has_calls = bool(self.target.callees or self.target.events) or self.target.unfinished is not FALSE
        lists: list[tuple[ir.Attributes, ir.Attributes, tuple[str, ...]]]
        lists = [(old.attributes, new.attributes, _OF_FUNCTIONS + (_OF_CALLERS if has_calls else ()))]
        lists += [(old.return_attributes, new.return_attributes, ("noalias",))]
        for a, b in zip(old.parameter_attributes, new.parameter_attributes, strict=True):
            lists.append((a, b, _OF_PARAMETERS))
            if any(a.get(name) != b.get(name) for name in _OF_PASSING):
                raise NotModelled("a change in how an argument is passed")
        if str(old.personality) != str(new.personality) and "landingpad" in self.target.callees and old.personality:
            raise NotModelled("a change of the personality")
        for before, after, names in lists:
            for name in names:
                if after.has(name) and after.get(name) != before.get(name):
                    self._fail(Failure(TRUE, "promise", doubt=TRUE, reason=f"the new attribute {name} is not modelled"))
                elif before.has(name) and name not in ("mustprogress", "norecurse", "nosync", "nocallback"):
                    self.world.doubt(
                        terms.truth(name != "noalias" or before is old.return_attributes), f"{name} is not modelled"
                    )

    def facts(self) -> Term:
        """What holds in every run."""
        objects = self.world.objects
        allocas = [
            objects.facts_of(block) & objects.is_writable(block.tag)
            for side in (self.target, self.source)
            for block in side.allocas
        ]
        outer = [objects.facts_of_any(pointer.block) for pointer in self.world.unknown_pointers]
        return all_of([*self.world.facts, *allocas, *outer])

    def unfinished(self) -> Term:
        return self.source.unfinished | self.target.unfinished

    def goes_wrong(self) -> Term:
        """The source is well defined and ends, and the target does something else."""
        if not self.failures:
            return FALSE
        undefined = any_of(failure.when for failure in self.failures if failure.kind == "undefined")
        parts = any_of(failure.when for failure in self.failures if failure.kind != "undefined")
        return (undefined | (parts & ~self.target.unfinished)) & ~self.source_is_undefined & ~self.source.unfinished


def _pairs(olds: list[Event], news: list[Event]) -> list[tuple[Event, Event, Term]]:
    """The events that may be the n-th of both sides, and when they are."""
    twins = {(old.state.guard, old.state.time): old for old in olds}
    by_time: defaultdict[int, list[int]] = defaultdict(list)
    for index, old in enumerate(olds):
        for time in old.state.times:
            by_time[time].append(index)
    pairs = []
    for new in news:
        state = new.state
        twin = twins.get((state.guard, state.time))
        others = [twin] if twin else [olds[i] for i in sorted({i for time in state.times for i in by_time[time]})]
        pairs += [(old, new, when) for old in others if (when := _together(old.state, state)) is not FALSE]
    return pairs


def _together(a: State, b: State) -> Term:
    return conditions.both(conditions.both(a.guard, b.guard), eq(a.time, b.time))


def _in_order(source: ir.Function, allocas: list[Block]) -> dict[int, Block]:
    def key(alloca: ir.Value | None) -> object:
        return (alloca.allocated_type.text, alloca.name) if isinstance(alloca, ir.Alloca) else None

    own = [key(each) for each in source.entry.instructions if isinstance(each, ir.Alloca)]
    runs = SequenceMatcher(None, own, [key(block.origin) for block in allocas], autojunk=False).get_matching_blocks()
    return {start + step: allocas[other + step] for start, other, count in runs for step in range(count)}


def _by_exposure(source: Side, target: Side) -> dict[int, Block]:
    indices = {block.tag.detail: index for index, block in enumerate(source.allocas)}
    olds, news = (
        [(side.blocks[n], to) for n, to in side.exposed.items() if n in side.blocks] for side in (source, target)
    )
    pairs: dict[int, Block] = {}
    for is_strict in (True, False):
        for old, to in olds:
            index = indices[old.tag.detail]
            found = next((each for each in news if each[0].size is old.size and (each[1] == to or not is_strict)), None)
            if found is not None and index not in pairs:
                pairs[index] = found[0]
                news.remove(found)
    return pairs
