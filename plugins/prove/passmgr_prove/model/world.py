"""What the two functions have in common: the layout, the globals, and the inputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

from passmgr import ir
from passmgr_prove.logic import terms, undef
from passmgr_prove.logic.terms import FALSE, TRUE, Term, apply, const, eq, ule
from passmgr_prove.model import blocks, memory
from passmgr_prove.model.blocks import TAG_BITS, TIME_BITS, Block, Blocks, tag_of
from passmgr_prove.model.constants import Constants
from passmgr_prove.model.encoding import Encoding
from passmgr_prove.model.memory import Bytes, Place
from passmgr_prove.model.values import Lane, NotModelled, Value, scalars_of

OTHER_FUNCTIONS = "it may rest on facts about other functions"
_MOST_CONSTANT_BYTES = 2048


@dataclass(frozen=True)
class Setting:
    """How to model a pair of functions."""

    turns: int
    """How often a loop may go round."""
    has_undef: bool
    """Whether arguments, memory and the results of calls may be undef."""
    shares_choices: bool = False
    """Have the source choose as the target does, where LangRef leaves it a choice. Good only for proofs."""
    follows_calls: bool = False
    """Run the bodies of callees, and take printing to have no other effect. Good only for counterexamples."""


class World:
    """`facts` always hold. Under a `doubt` the model allows more than is so, and no counterexample can be trusted."""

    def __init__(self, source: ir.Function, target: ir.Function, setting: Setting) -> None:
        if source.module.layout.text != target.module.layout.text:
            raise NotModelled("a change of the data layout")
        self.source, self.target, self.setting = source, target, setting
        self.encoding = Encoding(ir.DataLayout(source.module.layout.text))
        self.layout, self.address_bits = self.encoding.layout, self.encoding.address_bits
        is_null_valid = source.attributes.has("null_pointer_is_valid")
        if is_null_valid != target.attributes.has("null_pointer_is_valid"):
            raise NotModelled("a change of null_pointer_is_valid")
        self.objects = Blocks(self.address_bits, is_null_valid)
        self.reader = memory.Reader(self.objects, setting.has_undef, self._constant_cases)
        self.constants = Constants(self)
        self.untagged = () if is_null_valid else (tag_of(blocks.NULL),)
        self.facts: dict[Term, None] = {self.objects.facts_of_any(tag_of(blocks.NULL)): None}
        self.doubts: dict[Term, str] = {}
        self.blocks: dict[int, Block] = {}
        self.unknown_pointers: dict[Lane, None] = {}
        self.target_choices: dict[Hashable, list[Term]] = {}
        self.views: dict[tuple[Term, ...], Term] = {}
        """A number for each state of memory that a call which only reads has seen."""
        self.probe = terms.variable("probed address", self.address_bits)
        self.outer_probe = blocks.among(terms.variable("probed tag", TAG_BITS), {})
        self.spelled: dict[ir.MDNode, str] = {}
        self._globals: dict[str, Lane] = {}
        self._initializers: dict[int, Bytes | None] = {}
        self.first_memory = memory.Unknown(None, const(TIME_BITS, 0), lambda tag: TRUE, {})
        self.arguments = [self._argument(argument) for argument in source.arguments]

    @cached_property
    def source_copies(self) -> bool:
        """Whether the source has a `memcpy` or a `memmove`."""
        calls = (each for each in self.source.instructions() if isinstance(each, ir.CallBase))
        return any((call.intrinsic or "").startswith(("memcpy", "memmove")) for call in calls)

    def doubt(self, when: Term, reason: str) -> None:
        if when is not FALSE:
            self.doubts.setdefault(undef.settled(when), reason)

    def unknown(
        self, name: Hashable, type: ir.Type, args: tuple[Term, ...], escaped: Mapping[int, Term], label: Hashable
    ) -> Value:
        """A value that others make, as a function of `args`. `label` names its undef."""
        lanes = []
        for index, scalar in enumerate(scalars_of(type)):
            width, tag = self.encoding.width(scalar), None
            bits = apply((name, index), width, *args)
            if self.setting.has_undef:
                mask = apply((name, index, "undef bits"), width, *args)
                bits = undef.blurred(bits, mask, undef.undef((label, index), width))
            if isinstance(scalar, ir.PointerType):
                tag = blocks.among(apply((name, index, "tag"), TAG_BITS, *args), escaped)
            lanes.append(Lane(bits, apply((name, index, "is poison"), 1, *args), tag))
            self.note_pointer(lanes[-1])
        return tuple(lanes)

    def note_pointer(self, lane: Lane) -> None:
        """Hear of a lane that may be a pointer from elsewhere."""
        if lane.tag is not None and blocks.ANY_OUTER in self.objects.candidates(lane.tag):
            self.unknown_pointers[Lane(undef.settled(lane.bits), FALSE, undef.settled(lane.tag))] = None

    def _argument(self, argument: ir.Argument) -> Value:
        name, attributes = ("argument", argument.index), argument.attributes
        if not (attributes.has("noalias") or attributes.has("byval")):
            return self.unknown(name, argument.type, (), {}, name)
        tag, label = tag_of(blocks.FIRST_ARGUMENT + argument.index), ir.Names(self.source)[argument]
        if (copied := attributes.get("byval")) is None:
            self.blocks[tag.detail] = Block(tag, f"the object of {label}", None, origin=argument, is_apart=False)
            self.facts[self.objects.facts_of_any(tag)] = None
            return (self.unknown(name, argument.type, (), {}, name)[0]._replace(tag=tag),)
        size = const(self.address_bits, self.encoding.stride(self.source.module.parse_type(copied)))
        block = self.blocks[tag.detail] = Block(tag, label, size, int(attributes.get("align") or 1), argument)
        self.facts[self.objects.facts_of(block) & self.objects.is_writable(tag)] = None
        return (Lane(self.objects.base(tag), FALSE, tag),)

    def address_of(self, symbol: ir.Global) -> Lane:
        if symbol.text not in self._globals:
            self._globals[symbol.text] = self._add_global(symbol)
        return self._globals[symbol.text]

    def _add_global(self, symbol: ir.Global) -> Lane:
        self.encoding.width(symbol.type)
        if symbol.module is not self.source.module or self.source.module is not self.target.module:
            self._compare_global(symbol)
        if symbol.linkage == "extern_weak" or isinstance(symbol, ir.GlobalAlias):
            self.doubt(TRUE, f"{symbol.text} is an alias or a weak symbol")
            lane = self.unknown(symbol.text, symbol.type, (), {}, symbol.text)[0]
            return Lane(undef.settled(lane.bits), FALSE, lane.tag)
        tag, size, align = tag_of(blocks.FIRST_GLOBAL + len(self.blocks)), None, symbol.align or 1
        if isinstance(symbol, ir.GlobalVariable):
            least, align = (
                self.layout.alloc_size(symbol.value_type),
                symbol.align or self.layout.align_of(symbol.value_type),
            )
            if least is not None and not (symbol.is_declaration or symbol.is_interposable):
                size = const(self.address_bits, least)
            elif least:
                self.facts[ule(const(self.address_bits, least), self.objects.end(tag) - self.objects.base(tag))] = None
                self.doubt(
                    ~eq(self.objects.end(tag), self.objects.base(tag) + least),
                    f"{symbol.text} may be larger than its type",
                )
            if least is not None and least >> self.address_bits - 1:
                raise NotModelled(f"{symbol.text}, which is larger than half of the addresses")
        else:
            size = const(self.address_bits, 1)
        is_apart = not (symbol.unnamed_addr == "unnamed_addr" or symbol.is_interposable)
        block = self.blocks[tag.detail] = Block(tag, symbol.text, size, align, symbol, is_apart)
        is_writable = terms.truth(isinstance(symbol, ir.GlobalVariable) and not symbol.is_constant)
        self.facts[self.objects.facts_of(block) & eq(self.objects.is_writable(tag), is_writable)] = None
        return Lane(self.objects.base(tag), FALSE, tag)

    def _compare_global(self, symbol: ir.Global) -> None:
        old, new = (function.module.get(symbol.name) for function in (self.source, self.target))
        if isinstance(old, ir.GlobalVariable) and isinstance(new, ir.GlobalVariable):
            facets = [
                (each.value_type.text, str(each.constant_value), each.is_constant, each.align) for each in (old, new)
            ]
            if facets[0] != facets[1]:
                raise NotModelled(f"a change to {symbol.text}")
        elif isinstance(symbol, ir.GlobalVariable) and not (symbol.is_constant and old is None):
            raise NotModelled(f"{symbol.text}, which only one of the modules has")
        elif isinstance(symbol, ir.GlobalVariable):
            self.doubt(TRUE, f"{symbol.text} is new, and may stand for another constant")

    def is_constant(self, number: int) -> bool:
        origin = self.blocks[number].origin if number in self.blocks else None
        return isinstance(origin, ir.Function) or (isinstance(origin, ir.GlobalVariable) and origin.is_constant)

    def _constant_cases(self, place: Place) -> list[tuple[Term, Bytes]]:
        cases = []
        for number in sorted(filter(self.is_constant, self.objects.candidates(place.tag))):
            tag, data = tag_of(number), self._initializer(number)
            if data is None:
                data = self.reader.unknown(self.first_memory.time, place._replace(tag=tag), {})
            else:
                step = min(place.align, self.blocks[number].align)
                data = memory.pick(data, place.address - self.objects.base(tag), place.count, step)
            cases.append((self.objects.same(place.tag, tag), data))
        return cases

    def _initializer(self, number: int) -> Bytes | None:
        if number not in self._initializers:
            block, data = self.blocks[number], None
            value = block.origin.constant_value if isinstance(block.origin, ir.GlobalVariable) else None
            if value is not None and 0 < (self.layout.alloc_size(value.type) or 0) <= _MOST_CONSTANT_BYTES:
                data = self.constants.bytes_of(value)
            elif value is not None:
                self.doubt(TRUE, f"{block.name} is too large to model")
            self._initializers[number] = data
        return self._initializers[number]


class Chooser:
    """Makes the choices that LangRef leaves to one side, such as the result of a `freeze`."""

    def __init__(self, world: World, is_source: bool) -> None:
        self._world, self._is_source = world, is_source
        self._counts: Counter[Hashable] = Counter()
        self.hints: dict[Term, Term] = {}
        """For each variable of the source, what it most likely takes to match the target."""

    @property
    def has_chosen(self) -> bool:
        return bool(self._counts)

    def choose(self, kind: str, about: tuple[Term, ...], width: int, *, same_kind: bool = True) -> Term:
        """The source follows the target's choice `about` the same terms or, failing that, one of the `same_kind`."""
        keys = (kind, width, about), (kind, width)
        self._counts.update(keys)
        name, offered = (self._is_source, kind, self._counts[keys[1]]), self._world.target_choices
        if not self._is_source:
            for key in keys:
                offered.setdefault(key, []).append(terms.variable(name, width))
            return terms.variable(name, width)
        alike = (
            offered[key][min(self._counts[key], len(offered[key])) - 1]
            for key in keys[: 1 + same_kind]
            if key in offered
        )
        hint = next(alike, const(width, 0))
        if self._world.setting.shares_choices:
            return hint
        self.hints[terms.variable(name, width)] = hint
        return terms.variable(name, width)
