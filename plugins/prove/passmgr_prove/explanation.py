"""A counterexample for people: the inputs, the memory that matters, each value on both sides, and where they part."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from passmgr import ir
from passmgr_prove.comparison import Comparison, Failure
from passmgr_prove.logic import terms, undef
from passmgr_prove.logic.solver import Model
from passmgr_prove.logic.terms import Term, all_of, eq, ult
from passmgr_prove.model import blocks
from passmgr_prove.model.memory import Place
from passmgr_prove.model.side import Side, Step
from passmgr_prove.model.values import Lane, Value, scalars_of

_MOST_LINES = 40
_MOST_WISHES = 6
_PACKING = {"half": "<e", "float": "<f", "double": "<d"}
_BRACKETS: dict[type, str] = {ir.VectorType: "<>", ir.ArrayType: "[]", ir.StructType: "{}"}


def wishes(comparison: Comparison) -> Iterator[Term]:
    """What makes a counterexample easy to read, the most important first."""
    world, source = comparison.world, comparison.source
    inputs = [
        (lane, type)
        for each, value in zip(world.source.arguments, world.arguments, strict=True)
        for lane, type in zip(value, scalars_of(each.type), strict=True)
    ]
    seen = [step for step in source.steps if isinstance(step.at, ir.Load | ir.CallBase)][:_MOST_LINES]
    yield all_of(~undef.settled(lane.poison) for lane, _ in inputs)
    yield all_of(~(step.guard & undef.settled(lane.poison)) for step in seen for lane in step.value)
    yield all_of(~exit.state.guard for exit in source.exits if exit.ending != "returns")
    objects, pointers = world.objects, list(world.unknown_pointers)[:_MOST_WISHES]
    yield all_of(eq(each.bits, objects.base(each.block)) for each in pointers)
    yield all_of(ult(objects.end(each.block) - objects.base(each.block), 127) for each in pointers)
    yield all_of(eq(objects.last_alive(each.block), -1) & objects.is_writable(each.block) for each in pointers)
    yield all_of(ult(each.bits, min(1 << 16, 1 << each.bits.width - 1)) for each in pointers)
    numbers = [undef.settled(lane.bits) for lane, type in inputs if isinstance(type, ir.IntType) and type.bits > 2]
    numbers += [
        undef.settled(step.value[0].bits)
        for step in seen
        if isinstance(step.at.type, ir.IntType) and step.at.type.bits > 2
    ]
    for bits in numbers[:_MOST_WISHES]:
        yield ult(bits, 2)
        yield ult(bits + 4, 9) if bits.width > 4 else terms.TRUE


def explain(comparison: Comparison, model: Model) -> tuple[str, str]:
    """One line on where the sides part, and the whole story."""
    return _Story(comparison, model).tell()


class _Story:
    def __init__(self, comparison: Comparison, model: Model) -> None:
        self._comparison, self._model, self._world = comparison, model, comparison.world
        self._names: dict[int, ir.Names] = {}
        self._objects: dict[int, str] = {}

    def tell(self) -> tuple[str, str]:
        comparison, model = self._comparison, self._model
        failures = [each for each in comparison.failures if model[each.when]] or comparison.failures
        order = {step.at: index for index, step in enumerate(self._steps(comparison.target))}
        failure = min(failures, key=lambda each: order.get(each.target, len(order)) if each.target else -1)
        pairs = zip(self._world.source.arguments, self._world.arguments, strict=True)
        inputs = [f"{self._name(each)} = {self._show(each.type, value)}" for each, value in pairs] + self._memory()
        sections = [
            ("With", inputs),
            ("Before", self._trace(comparison.source)),
            ("After", self._trace(comparison.target)),
        ]
        outcome, origin = self._outcome(failure), self._first_difference()
        inputs += [self._describe(number, name) for number, name in self._objects.items()]
        story = "\n".join(f"{title}:" + "".join(f"\n  {line}" for line in lines) for title, lines in sections if lines)
        if origin.partition(" ")[2] == outcome.removeprefix("the result "):
            return origin, story
        return (f"{origin}, so {outcome}" if origin else outcome), story

    def _describe(self, number: int, name: str) -> str:
        objects, tag, model = self._world.objects, blocks.tag_of(number), self._model
        size, last_alive = model[objects.end(tag) - objects.base(tag)], model[objects.last_alive(tag)]
        notes = [f"has {size} byte{'s' * (size != 1)} at {model[objects.base(tag)]:#x}"]
        notes += [] if model[objects.is_writable(tag)] else ["is constant"]
        if last_alive <= len(self._comparison.source.events):
            notes.append(f"is freed by call {last_alive}" if last_alive else "has been freed")
        return f"{name} {' and '.join(notes)}"

    def _name(self, value: ir.Value) -> str:
        assert isinstance(value, ir.Argument | ir.Instruction)
        return self._names_in(value.function)[value]

    def _names_in(self, function: ir.Function) -> ir.Names:
        if id(function) not in self._names:
            self._names[id(function)] = ir.Names(function)
        return self._names[id(function)]

    def _text(self, instruction: ir.Instruction | None) -> str:
        if instruction is None:
            return "the entry"
        text = ir.format_instruction(instruction, self._names_in(instruction.function)).strip()
        return " ".join(text.partition(", !")[0].split())

    def _steps(self, side: Side) -> list[Step]:
        return [step for step in side.steps if self._model[step.guard]]

    def _trace(self, side: Side) -> list[str]:
        model = self._model
        exit = next((each for each in side.exits if model[each.state.guard]), None)
        hazard = (
            next((each for when, each in side.hazards.items() if model[when]), None) if not side.is_source else None
        )
        rows = []
        for step in self._steps(side):
            if hazard is not None and hazard.at in (None, step.at):
                break
            is_cut = exit is not None and step.at is exit.at and step is self._steps(side)[-1]
            rows.append(
                (self._text(step.at), self._show(step.at.type, step.value) if step.value and not is_cut else "")
            )
        if hazard is not None:
            rows.append((self._text(hazard.at), "undefined behaviour"))
        elif exit is not None and isinstance(exit.at, ir.Ret):
            rows.append((self._text(exit.at), self._show(exit.at.value.type, exit.value) if exit.at.value else ""))
        elif exit is not None:
            rows.append(("...", f"it {exit.ending}"))
        if len(rows) > _MOST_LINES:
            rows[:-_MOST_LINES] = [("...", f"{len(rows) - _MOST_LINES} earlier instructions")]
        width = min(60, max((len(text) for text, _ in rows), default=0))
        return [f"{text:{width}}  ; {note}" if note else text for text, note in rows]

    def _memory(self) -> list[str]:
        """What the function finds at the places that it loads from."""
        world, model = self._world, self._model
        lines: dict[str, None] = {}
        for guard, pointer, type in (*self._comparison.source.reads, *self._comparison.target.reads):
            number = model[pointer.block]
            if (
                model[guard]
                and 0 < number < blocks.FIRST_IN_TARGET
                and type.scalar is type
                and len(scalars_of(type)) == 1
            ):
                data = world.reader.read(
                    world.first_memory, Place(pointer.block, pointer.bits, world.encoding.size(type), 1)
                )
                value = self._show(type, world.encoding.from_bytes(data, type))
                lines[f"{type} at {self._pointer(number, model[pointer.bits])} = {value}"] = None
        return list(lines)[:_MOST_LINES]

    def _first_difference(self) -> str:
        """The first value that has the same name on both sides, and has changed."""
        source, target = self._comparison.source, self._comparison.target
        olds: dict[str, list[Step]] = {}
        for step in self._steps(source):
            if step.at.name and step.value:
                olds.setdefault(step.at.name, []).append(step)
        for step in self._steps(target):
            if step.at.name and olds.get(step.at.name) and not isinstance(step.at, ir.Alloca):
                old = olds[step.at.name].pop(0)
                was, now = self._show(old.at.type, old.value), self._show(step.at.type, step.value)
                if old.at.type is step.at.type and was != now and "poison" not in was and "undef" not in was:
                    return f"{self._name(step.at)} is {now}, but was {was}"
        return ""

    def _outcome(self, failure: Failure) -> str:
        at, kind, model = f"`{self._text(failure.target)}`", failure.kind, self._model
        if kind == "undefined":
            return f"{at if failure.target else 'the entry'} has undefined behaviour: {failure.detail}"
        if kind == "callee":
            return f"{at} comes in place of `{self._text(failure.source)}`"
        if kind in ("events", "ending"):
            counts = [
                sum(model[event.state.guard] for event in side.events)
                for side in (self._comparison.source, self._comparison.target)
            ]
            if counts[0] != counts[1]:
                return f"it makes {counts[1]} call{'s' * (counts[1] != 1)} that others can see, but made {counts[0]}"
            return f"it {failure.detail} at {at}, which it did not before"
        if kind == "memory":
            assert isinstance(failure.detail, Term)
            was, now = (self._show(ir.I8, value) for value in (failure.old, failure.new))
            change = f"is {now}, but was {was}" if was != now else "is part of a pointer to another object"
            return f"at {at} the byte at {self._pointer(model[failure.detail], model[self._world.probe])} {change}"
        if failure.target is None or not failure.new or kind == "unwinds":
            return f"it throws another exception at {at}"
        index = failure.detail if isinstance(failure.detail, int) else 0
        was, now = (self._show(failure.target.operands[index].type, value) for value in (failure.old, failure.new))
        return f"{f'argument {index + 1} of {at}' if kind == 'argument' else 'the result'} is {now}, but was {was}"

    def _show(self, type: ir.Type, value: Value) -> str:
        shown = [self._show_lane(*each) for each in zip(scalars_of(type), value, strict=True)]
        brackets = _BRACKETS.get(type.__class__, "")
        return brackets[:1] + ", ".join(shown) + brackets[1:]

    def _show_lane(self, type: ir.Type, lane: Lane) -> str:
        model = self._model
        if model[lane.poison]:
            return "poison"
        bits = model[lane.bits]
        if isinstance(type, ir.PointerType):
            text = self._pointer(model[lane.block], bits)
        elif isinstance(type, ir.IntType):
            text = ("false", "true")[bits] if type.bits == 1 else str(terms.signed(bits, type.bits))
        elif type.text in _PACKING:
            text = repr(struct.unpack(_PACKING[type.text], bits.to_bytes(lane.bits.width // 8, "little"))[0])
            text += f" ({bits:#x})" if text == "nan" else ""
        else:
            text = f"{bits:#x}"
        if model[undef.is_anything(lane.bits)]:
            return "undef"
        return f"{text} (one choice of undef)" if model[undef.varies(lane.bits)] else text

    def _pointer(self, number: int, address: int) -> str:
        if number == blocks.NULL:
            return f"null + {address}" if address else "null"
        comparison, objects, tag = self._comparison, self._world.objects, blocks.tag_of(number)
        block = comparison.source.block_of(number) or comparison.target.block_of(number)
        if block is not None and block.origin is not None:
            name = block.name or self._name(block.origin)
        else:
            name = self._objects.setdefault(number, f"object{len(self._objects) + 1}")
        offset = terms.signed(
            (address - self._model[objects.base(tag)]) % (1 << objects.address_bits), objects.address_bits
        )
        return f"{name} {'+-'[offset < 0]} {abs(offset)}" if offset else name
