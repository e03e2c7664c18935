"""Calls of functions whose bodies are not looked at.

A call that may write is an event. What the n-th event returns and writes are unknown functions of n, the same on both
sides, which is sound because the two n-th events are proved to match. Any other call is an unknown function of its
arguments and of the memory that it can read.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache

from passmgr import ir
from passmgr.ir.semantics import custom_intrinsic
from passmgr_prove.logic import terms, undef
from passmgr_prove.logic.terms import FALSE, TRUE, Term, any_of, apply, const, eq
from passmgr_prove.model import blocks, library, memory, promises
from passmgr_prove.model.blocks import TAG_BITS, TIME_BITS, tag_of
from passmgr_prove.model.memory import Place
from passmgr_prove.model.side import Event, Exit, Side, State
from passmgr_prove.model.values import Lane, Value
from passmgr_prove.model.world import OTHER_FUNCTIONS

_PASSING = (
    "zeroext",
    "signext",
    "inreg",
    "byval",
    "byref",
    "sret",
    "inalloca",
    "preallocated",
    "nest",
    "swiftself",
    "swifterror",
)
_OF_CALLEES = ("nofree", "nosync", "nocallback", "norecurse", "speculatable", "allockind", "allocsize", "returns_twice")
_OF_ARGUMENTS = ("captures", "nocapture", "readnone", "readonly", "writeonly", "returned")
UNMODELLED_OF_POINTERS = ("noalias", "nofree", "initializes", "dead_on_unwind", "dead_on_return", "writable")
PRINTERS = ("printf", "puts", "putchar")
_NOTHING = ir.Access(False, False)
_ANYTHING = ir.Attributes().memory


def call_unknown(
    side: Side, call: ir.CallBase, callee: ir.Function | Lane | str, arguments: list[Value]
) -> tuple[Value, State | None]:
    """The result, and the state in which it unwinds if it can. `side.state` becomes that in which it returns."""
    world, count = side.world, len(call.arguments)
    name = callee.name or callee.text if isinstance(callee, ir.Function) else callee if isinstance(callee, str) else ""
    only_prints = world.setting.follows_calls and name in PRINTERS and not call.is_used
    if not only_prints:
        _doubt_callee(side, call, callee, name)
    effects = call.memory
    pointers = [(index, lane) for index, value in enumerate(arguments) for lane in value if lane.tag is not None]
    reached = [
        (lane.block, call.argument_access(index) if index < count else effects.other) for index, lane in pointers
    ]
    reached = [(undef.settled(tag), access) for tag, access in reached if access != _NOTHING]
    for index, lane in pointers:
        side.doubt(undef.varies(lane.block), "an argument points to one of several objects, as undef decides")
        for number in side.named_in(lane.block):
            side.exposed.setdefault(number, name)
            side.release(number, world.objects.same(lane.block, tag_of(number)), name, only_contents=True)
        if index >= count or not _keeps_to_itself(side, call, index):
            promises.capture(side, lane.block, name)
            side.doubt(
                world.objects.is_hidden(lane.block) & terms.truth(not effects.writes),
                "a call that only reads is taken to capture",
            )
    hands_frame = effects.writes and not side.is_source and _hands_frame_to_tail(side, call, pointers)
    signature, promised = _signature(call), _promises(side, call, bool(pointers), is_tail_modelled=hands_frame)
    side.callees[name].add((signature, promised, effects))
    sees = _reach(side, effects.other != _NOTHING, [tag for tag, _ in reached])
    key: Hashable
    inputs: tuple[Term, ...]
    if effects.writes:
        is_restricted = effects != _ANYTHING
        side.events.append(
            Event(
                call,
                replace(side.state),
                callee,
                signature,
                promised | _denials(effects),
                arguments,
                sees,
                is_restricted,
                hands_frame,
            )
        )
        written = [tag for tag, access in reached if access.writes and not only_prints]
        may_free = not (only_prints or call.has_attribute("nofree"))
        key, inputs = (
            "event",
            (_happen(side, _reach(side, effects.other.writes and not only_prints, written), may_free),),
        )
    else:
        key, inputs = _as_function(side, call, callee, (name, signature, promised, effects), arguments, sees)
    if promises.is_restricted(side.function) and (effects.reads or effects.writes):
        side.unmodelled(
            "what the function promises of memory", *inputs, key=(key, promises.restrictions(side.function))
        )
    unwinding = None if only_prints else _end(side, call, key, inputs)
    result = world.unknown(key, call.type, inputs, side.state.escaped, name)
    for index in range(count):
        if call.argument_attribute(index, "returned") is not None and call.arguments[index].type is call.type:
            result = arguments[index]
    return result, unwinding


def ordered_access(side: Side, instruction: ir.Instruction, operands: list[Value]) -> Value:
    """A volatile or atomic access, a fence or a `va_arg` is an event that may do anything but fail to return."""
    name = instruction.opcode
    side.doubt(
        TRUE,
        "va_arg is not modelled"
        if isinstance(instruction, ir.VAArg)
        else "volatile and atomic accesses are not modelled",
    )
    for lane in (lane for value in operands for lane in value if lane.tag is not None):
        promises.capture(side, lane.block, name)
    details, sees = instruction.details, _reach(side, True, [])
    signature = (
        details._replace(element_type=None),
        *(each.type.text for each in (instruction, *instruction.operands)),
    )
    side.events.append(Event(instruction, replace(side.state), name, signature, frozenset(), operands, sees, False))
    time = _happen(side, sees, False)
    if promises.is_restricted(side.function):
        side.unmodelled("what the function promises of memory", time, key=promises.restrictions(side.function))
    result = side.world.unknown("event", instruction.type, (time,), side.state.escaped, name)
    return promises.kept(side, promises.in_metadata(instruction), instruction.type, result, "the loaded value")


def _doubt_callee(side: Side, call: ir.CallBase, callee: ir.Function | Lane | str, name: str) -> None:
    """Whoever knows more of a callee than its attributes say may rightly do what looks wrong here."""
    if isinstance(callee, str):
        side.doubt(TRUE, "inline assembly is not modelled")
    elif isinstance(callee, ir.Function):
        if not callee.is_declaration:
            side.doubt(TRUE, f"{OTHER_FUNCTIONS}, such as {callee.text}")
        elif name in library.names() or custom_intrinsic(call) or (call.intrinsic and call.intrinsic != "trap"):
            side.doubt(TRUE, f"what {callee.text} does is not modelled")
        is_alike = callee is call.callee and callee.function_type is call.function_type
        side.doubt(
            terms.truth(not is_alike or callee.convention != call.convention), "a call does not match its callee"
        )
    else:
        side.doubt(terms.truth("callees" in call.metadata), "!callees is not modelled")
    if call.details.bundles or not {"tbaa", "alias.scope", "noalias"}.isdisjoint(call.metadata):
        side.doubt(TRUE, "operand bundles and the aliasing metadata of calls are not modelled")


def _keeps_to_itself(side: Side, call: ir.CallBase, index: int) -> bool:
    promise = call.argument_attribute(index, "captures")
    side.doubt(terms.truth(promise not in (None, "none")), "captures is modelled only as all or nothing")
    if call.argument_attribute(index, "byval") is not None:
        side.doubt(TRUE, "the copy that byval makes is not modelled")
        return True
    return promise == "none" or call.argument_attribute(index, "nocapture") is not None


def _hands_frame_to_tail(side: Side, call: ir.CallBase, pointers: list[tuple[int, Lane]]) -> bool:
    """Whether a tail call is sure to be given an alloca that its callee may access, which it promises not to."""
    return call.tail in ("tail", "musttail") and any(
        index < len(call.arguments)
        and call.argument_access(index) != _NOTHING
        and call.argument_attribute(index, "byval") is None
        and lane.poison is FALSE
        and lane.block.op == "const"
        and lane.block.detail in side.blocks
        for index, lane in pointers
    )


def _signature(call: ir.CallBase) -> Hashable:
    """What two calls must have in common to be the same call."""
    passing = tuple(
        [
            (index, name, text)
            for index, each in enumerate(call.argument_attributes)
            if each
            for name in _PASSING
            if (text := each.get(name)) is not None
        ]
    )
    types = tuple([str(each) if each.type is ir.METADATA else each.type.text for each in call.operands[:-1]])
    extension = [name for name in _PASSING[:3] if call.return_attributes.has(name)]
    return call.function_type.text, call.convention, types, passing, call.details.bundles, *extension


def _promises(side: Side, call: ir.CallBase, has_pointers: bool, is_tail_modelled: bool) -> frozenset[Hashable]:
    """What the call claims of its callee, apart from what becomes poison or undefined behaviour here."""
    found: set[Hashable] = {name for name in _OF_CALLEES if call.has_attribute(name)}
    unmodelled = [name for name in _OF_CALLEES[-3:] if name in found]
    for index, argument in enumerate(call.arguments):
        for name in (
            (*_OF_ARGUMENTS, *UNMODELLED_OF_POINTERS)
            if has_pointers and argument.type.scalar is ir.PTR
            else ("returned",)
        ):
            if (text := call.argument_attribute(index, name)) is not None:
                found.add((index, name, text))
                unmodelled += [name] if name in UNMODELLED_OF_POINTERS else []
    if call.return_attribute("noalias") is not None:
        found.add("noalias")
        unmodelled.append("noalias")
    is_tail = call.tail in ("tail", "musttail") and not is_tail_modelled
    if is_tail and any(number in side.blocks for number in side.exposed):
        found.add("tail")
        unmodelled.append("tail")
    found.update(
        (kind, call.get_metadata(kind)) for kind in ("callees", "alias.scope", "noalias") if kind in call.metadata
    )
    if unmodelled:
        side.doubt(TRUE, f"{unmodelled[0]} on a call is not modelled")
    return frozenset(found)


def _denials(effects: ir.MemoryEffects) -> set[Hashable]:
    return {(place, kind) for place, access in enumerate(effects) for kind in (0, 1) if not access[kind]}


def _reach(side: Side, has_others: bool, tags: list[Term]) -> Callable[[Term], Term]:
    """Which objects a callee can reach: those of these tags, and perhaps all that are not hidden from it."""
    objects, escaped, dead = side.world.objects, side.state.escaped, side.state.dead

    @cache
    def reaches(tag: Term) -> Term:
        found = ~objects.is_hidden(tag) | side.flag_of(escaped, tag) if has_others else FALSE
        if has_others and objects.candidates(tag) and all(escaped.get(each) is TRUE for each in objects.hidden_in(tag)):
            found = TRUE
        if found is not TRUE:
            found |= any_of(objects.same(tag, each) for each in tags)
        return found & ~side.flag_of(dead, tag)

    return reaches


def _happen(side: Side, touches: Callable[[Term], Term], may_free: bool) -> Term:
    state = side.state
    state.time, state.times = state.time + 1, range(state.times.start + 1, state.times.stop + 1)
    state.memory = memory.Unknown(state.memory, state.time, touches, state.escaped)
    state.frees += int(may_free)
    return state.time


def _as_function(
    side: Side,
    call: ir.CallBase,
    callee: ir.Function | Lane | str,
    name: Hashable,
    arguments: list[Value],
    sees: Callable[[Term], Term],
) -> tuple[Hashable, tuple[Term, ...]]:
    """The name and the arguments of the unknown function that a call which only reads is."""
    world, state, inputs, blurred = side.world, side.state, [], []
    for lane in (*(lane for value in arguments for lane in value), *([callee] if isinstance(callee, Lane) else [])):
        side.doubt(TRUE if lane.undefs else lane.poison, "poison or undef may be passed to a call that only reads")
        blurred.append(lane if lane.undefs else None)
        inputs += [undef.settled(part) for part in lane if part is not None]
    if call.memory.inaccessible.reads:
        inputs.append(state.time)
    if call.may_read:
        view: list[Term] = []
        for tag in (world.outer_probe, *map(tag_of, sorted(side.exposed))):
            if (is_seen := sees(tag)) is not FALSE:
                byte = world.reader.read(state.memory, Place(tag, world.probe, 1, 1))
                shown = terms.joined([byte.bits, byte.poison[0], byte.tags[0], tag])
                view.append(terms.ite(is_seen, shown, const(shown.width, 0)))
        inputs.append(world.views.setdefault(tuple(view), terms.variable(("view", len(world.views)), TIME_BITS)))
    key = (name, tuple(blurred))
    if not call.has_attribute("speculatable"):
        first = const(TIME_BITS, 1)
        now, at_first = (apply((key, "is undefined"), 1, *inputs, each) for each in (state.frees, first))
        side.undefined(now if call.may_read else at_first, "the callee may have undefined behaviour")
        side.doubt(~eq(now, at_first), "a callee reads memory that may have been freed")
    return key, tuple(inputs)


def _end(side: Side, call: ir.CallBase, key: Hashable, inputs: tuple[Term, ...]) -> State | None:
    """Split the run by how the call ends."""
    stops, throws = apply((key, "never returns"), 1, *inputs), apply((key, "unwinds"), 1, *inputs)
    unwinding = None
    if call.will_return or call.has_attribute("speculatable"):
        side.undefined(stops if key == "event" else FALSE, "a willreturn call does not return")
    else:
        if key != "event" and (call.has_attribute("mustprogress") or side.function.attributes.has("mustprogress")):
            side.doubt(stops, "mustprogress is not modelled")
        side.exits.append(Exit(call, "never returns", side.state.where(stops), ()))
        side.state = side.state.where(~stops)
    if call.may_unwind:
        unwinding = side.state.where(throws)
        tag = blocks.among(apply((key, "exception tag"), TAG_BITS, *inputs), side.state.escaped)
        unwinding.exception = (Lane(apply((key, "exception"), side.world.address_bits, *inputs), FALSE, tag),)
        side.world.note_pointer(unwinding.exception[0])
        side.state = side.state.where(~throws)
        if (call.will_return or side.function.attributes.has("willreturn")) and side.function.personality is None:
            side.doubts.setdefault(unwinding.guard, "it is wrong only if a call unwinds where willreturn is promised")
    elif key == "event":
        side.undefined(throws, "a nounwind call unwinds")
    if call.has_attribute("noreturn"):
        side.undefined(TRUE, "a noreturn call returns")
        side.state = side.state.where(FALSE)
    return unwinding


def resolved(side: Side, pointer: Lane) -> ir.Function | Lane:
    """The function that an indirect call is known to reach, or else the pointer."""
    pointer = side.defined(pointer, "the callee")
    block = side.world.blocks.get(pointer.block.detail) if pointer.block.op == "const" else None
    if block and isinstance(block.origin, ir.Function) and pointer.bits is side.world.objects.base(block.tag):
        return block.origin
    side.undefined(eq(pointer.bits, 0) if side.world.untagged else FALSE, "the callee is null")
    is_data = side.world.objects.is_writable(pointer.block) | side.world.objects.is_hidden(pointer.block)
    side.doubt(
        is_data | ~eq(pointer.bits, side.world.objects.base(pointer.block)), "what is called may not be a function"
    )
    return pointer
