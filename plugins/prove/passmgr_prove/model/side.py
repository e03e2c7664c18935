"""All that one function may do: its undefined behaviour, the calls that others see, and the ways in which it ends."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from passmgr import ir
from passmgr_prove.logic import conditions, terms, undef
from passmgr_prove.logic.terms import FALSE, TRUE, Term, const, ite
from passmgr_prove.model import blocks, memory
from passmgr_prove.model.blocks import TIME_BITS, Block, tag_of
from passmgr_prove.model.memory import Memory
from passmgr_prove.model.values import Junction, Lane, Value
from passmgr_prove.model.world import Chooser, World

Ending = Literal["returns", "unwinds", "never returns"]


@dataclass(slots=True)
class State:
    """A point of a run, which is reached if `guard` holds. Its dicts are shared, and never changed in place."""

    guard: Term
    memory: Memory
    time: Term
    """How many events there have been."""
    times: range
    frees: Term
    """One more than the number of events that may have freed memory."""
    escaped: Mapping[int, Term] = field(default_factory=dict)
    dead: Mapping[int, Term] = field(default_factory=dict)
    carried: Mapping[ir.Value, Value] = field(default_factory=dict)
    """Phis of the next block, and values that outlive the turn of the loop that made them."""
    exception: Value = ()

    def where(self, test: Term) -> State:
        return replace(self, guard=conditions.both(self.guard, test))


def meet(states: Sequence[State]) -> State:
    """The state after any one of several."""
    if len(states) == 1:
        return replace(states[0])
    junction, tables = Junction([state.guard for state in states]), [state.carried for state in states]
    carried = [key for key in tables[0] if all(key in table for table in tables)]
    return State(
        junction.guard,
        memory.merge(junction, [state.memory for state in states]),
        junction.merge([state.time for state in states], ite),
        range(min(state.times.start for state in states), max(state.times.stop for state in states)),
        junction.merge([state.frees for state in states], ite),
        junction.flags([state.escaped for state in states]),
        junction.flags([state.dead for state in states]),
        {key: junction.value([table[key] for table in tables]) for key in carried},
        junction.value([state.exception for state in states]) if all(state.exception for state in states) else (),
    )


class Hazard(NamedTuple):
    """A way to undefined behaviour."""

    at: ir.Instruction | None
    what: str


@dataclass(slots=True)
class Event:
    """A call that may write, or a volatile or atomic access. Both sides must have the same ones, in the same order."""

    at: ir.Instruction
    state: State
    callee: ir.Function | Lane | str
    signature: Hashable
    promises: frozenset[Hashable]
    arguments: list[Value]
    sees: Callable[[Term], Term]
    """Whether it can reach the object with a tag."""
    is_restricted: bool
    hands_frame_to_tail: bool = False
    """Only in the target: whether it is marked `tail`, and yet is given an alloca."""


class Exit(NamedTuple):
    at: ir.Instruction
    ending: Ending
    state: State
    value: Value


def merged_exit(exits: Sequence[Exit]) -> Exit:
    value = Junction([exit.state.guard for exit in exits]).value([exit.value for exit in exits])
    return exits[-1]._replace(state=meet([exit.state for exit in exits]), value=value)


class Step(NamedTuple):
    """An instruction as it ran, for explaining a counterexample."""

    at: ir.Instruction
    guard: Term
    value: Value


class Access(NamedTuple):
    """One that has metadata about what it may alias."""

    guard: Term
    pointer: Lane
    length: Term
    is_write: bool
    type: str | None
    is_scoped: bool


class Side:
    """The source or the target. `state` and `at` follow the instruction that is being modelled."""

    def __init__(self, world: World, is_source: bool, partners: Mapping[int, Block]) -> None:
        self.world = world
        self.is_source, self.partners = is_source, partners
        self.function = world.source if is_source else world.target
        self.state = State(TRUE, world.first_memory, const(TIME_BITS, 0), range(1), const(TIME_BITS, 1))
        self.at: ir.Instruction | None = None
        self.chooser = Chooser(world, is_source)
        self.choose = self.chooser.choose
        modes = (self.function.attributes.get(name) for name in ('"denormal-fp-math"', '"denormal-fp-math-f32"'))
        self.flushes_denormals = any(mode and mode.strip('"') not in ("ieee", "ieee,ieee") for mode in modes)
        self.hazards: dict[Term, Hazard] = {}
        self.doubts: dict[Term, str] = {}
        self.unfinished = FALSE
        """When a loop goes round more often than is modelled."""
        self.reads_far = False
        self.events: list[Event] = []
        self.exits: list[Exit] = []
        self.steps: list[Step] = []
        self.accesses: list[Access] = []
        self.reads: list[tuple[Term, Lane, ir.Type]] = []
        self.allocas: list[Block] = []
        self.blocks: dict[int, Block] = {}
        self.exposed: dict[int, str] = {}
        """The hidden objects whose addresses others get, in order, and who first gets each."""
        self.holds: defaultdict[int, set[int]] = defaultdict(set)
        """For each hidden object, those whose addresses may have been stored in it."""
        self.callees: defaultdict[str, set[Hashable]] = defaultdict(set)

    def undefined(self, when: Term, what: str) -> None:
        """It is undefined behaviour to get here if `when` may hold."""
        if when is not FALSE and (when := self.state.guard & undef.possibly(when)) is not FALSE:
            self.hazards.setdefault(when, Hazard(self.at, what))

    def give_up(self, when: Term) -> None:
        """Go no further where a function of the C library would read more than is modelled."""
        when = undef.settled(when)
        self.unfinished |= self.state.guard & when
        self.reads_far |= self.state.guard & when is not FALSE
        self.state = self.state.where(~when)

    def doubt(self, when: Term, reason: str) -> None:
        if when is not FALSE and not self.world.setting.shares_choices:
            self.doubts.setdefault(self.state.guard & undef.settled(when), reason)

    def unmodelled(self, promise: str, *about: Term, key: Hashable = None, when: Term = TRUE) -> None:
        """A promise that has no model. It is taken to fail at unknown times, so the target may make no new one."""
        self.undefined(when & terms.apply(("breaks", promise, key), 1, *about), f"may break {promise}")
        self.doubt(when, f"{promise} is not modelled")

    def defined(self, lane: Lane, role: str, when: Term = TRUE) -> Lane:
        """A lane that may be neither poison nor undef."""
        self.undefined(when & lane.poison, f"{role} is poison")
        if not lane.undefs:
            return Lane(lane.bits, FALSE, lane.tag)
        self.undefined(
            when & (undef.varies(lane.bits) | (undef.varies(lane.tag) if lane.tag else FALSE)), f"{role} is undef"
        )
        return Lane(undef.settled(lane.bits), FALSE, lane.tag and undef.settled(lane.tag))

    def block_of(self, number: int) -> Block | None:
        return self.blocks.get(number) or self.world.blocks.get(number)

    def named_in(self, tag: Term) -> list[int]:
        """The hidden objects that a tag may name without their having escaped."""
        if not self.world.objects.hidden_in(tag):
            return []
        leaves = terms.postorder([tag], blocks.arms)
        return sorted(leaf.detail for leaf in leaves if leaf.op == "const" and leaf.detail > blocks.HIDDEN)

    def escape(self, tag: Term, to: str, when: Term = TRUE) -> None:
        """From here on others may have a pointer with this tag."""
        for number in self.named_in(tag):
            self.release(number, undef.possibly(when & self.world.objects.same(tag, tag_of(number))), to)

    def release(self, first: int, when: Term, to: str, *, only_contents: bool = False) -> None:
        """A hidden object escapes, with all whose addresses it may hold."""
        when = TRUE if when.undefs else when
        numbers = [first]
        for number in numbers:
            numbers += sorted(self.holds[number].difference(numbers))
        escaped = dict(self.state.escaped)
        for number in numbers[only_contents:]:
            self.exposed.setdefault(number, to)
            if number != first:
                self.doubt(when & ~escaped.get(number, FALSE), "what escapes by way of memory is only estimated")
            escaped[number] = escaped.get(number, FALSE) | when
        self.state.escaped = escaped

    def flag_of(self, flags: Mapping[int, Term], tag: Term) -> Term:
        """Whether the object with a tag has escaped, or is dead."""
        objects = self.world.objects
        return terms.any_of(
            objects.same(tag, tag_of(each)) & flags[each] for each in objects.hidden_in(tag) if each in flags
        )

    def depends_on_address(self, tag: Term, when: Term = TRUE) -> None:
        """The source may put its allocas where it likes, which the search for a counterexample does not follow."""
        if self.is_source and not self.world.setting.shares_choices:
            self.doubt(when & self.world.objects.is_hidden(tag), "it depends on the address of an alloca")
