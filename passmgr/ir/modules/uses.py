"""Who uses each global.

Globals keep no list of their users: functions share them, and most pipelines never ask. So the index is built at the
first question, from the text of the bodies that are still unparsed. From then on each function notes the instructions
that are inserted or changed, and a question first takes those in. An instruction that has stopped being a user is
dropped when a question meets it. So a question costs its answer, and the edits since the last one.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from typing import TYPE_CHECKING, cast
from weakref import WeakSet

from passmgr.ir.basics.constants import Constant, MetadataValue, globals_in
from passmgr.ir.basics.spelling import mentioned_globals
from passmgr.ir.basics.values import Value
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import Global
from passmgr.ir.instructions.debug import DebugRecord
from passmgr.ir.instructions.instruction import Instruction

if TYPE_CHECKING:
    from passmgr.ir.modules.module import Module

# A body's text that may name a global in a way that is no use, or that spans lines oddly, is parsed to find out.
_IN_METADATA = re.compile(r"(?:#dbg_|metadata\b|!\s*\{|!DI)[^\n]*@|/\*")

Observer = Instruction | DebugRecord | Global
"""What names a global without using it: a debug record, or the holder of metadata that is written in place."""


class UseIndex:
    """The users of one module's globals."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._is_built = False
        self._instructions: dict[Global, dict[Instruction, None]] = {}  # Also some that have stopped being users.
        self._holders: dict[Global, dict[Global, None]] = {}  # Exactly the globals whose headers name each.
        self._held: dict[Global, list[Global]] = {}  # The other way round.
        self._observers: dict[Global, dict[Observer, None]] = {}
        self._unparsed: dict[str, dict[Function, object]] = {}  # By spelling; each with the source that names it.
        self._doubtful: set[Function] = set()  # Those of them whose text matches `_IN_METADATA`.
        self._new_headers: dict[Global, None] = {}
        self._new_bodies: dict[Function, None] = {}
        self._new_instructions: dict[Instruction, None] = {}
        self._new_copies: WeakSet[Function] = WeakSet()
        self._copies: dict[str, WeakSet[Function]] = {}  # Those outside the module whose text has each spelling.

    # What the module and its functions report

    def header_changed(self, item: Global) -> None:
        """A global was added or removed, or has a new header."""
        if self._is_built:
            self._new_headers[item] = None

    def body_changed(self, function: Function) -> None:
        """A function was added or parsed, or has a whole new body."""
        if self._is_built and not function.is_erased:
            self._new_bodies[function] = None

    def copy_made(self, twin: Function) -> None:
        """A function outside the module holds text, which must be parsed while its names mean what they did."""
        self._new_copies.add(twin)

    # Questions

    def users(self, target: Global) -> list[Instruction | Global]:
        """All that uses a global, in the module's order."""
        self._parse_users(target)
        listed = self._instructions.get(target, {})
        self._instructions[target] = live = {user: None for user in listed if _uses(user, target)}
        return sorted([*self._holders.get(target, ()), *live], key=_place)

    def users_beside(self, target: Global, functions: Container[Global]) -> list[Instruction | Global]:
        """The instructions in `functions` that use a global, and then each other global that does, left unparsed."""
        self._catch_up()
        others: set[Global] = set(self._holders.get(target, ()))
        for function, source in list(self._unparsed.get(target.text, {}).items()):
            if _still_holds(function, source):
                if function in functions or function in self._doubtful:
                    function._body.load()
                else:
                    others.add(function)
        self._catch_up()
        self._instructions[target] = live = {
            user: None for user in self._instructions.get(target, {}) if _uses(user, target)
        }
        others.update([user.function for user in live if user.function not in functions])
        return [*sorted([user for user in live if user.function in functions], key=_place), *sorted(others, key=_place)]

    def is_used(self, target: Global) -> bool:
        """Whether anything but its own header and body uses a global."""
        self._catch_up()
        holders = self._holders.get(target, ())
        if len(holders) > (target in holders):
            return True
        unparsed = self._unparsed.get(target.text, {})
        own = unparsed.pop(target, None) if isinstance(target, Function) else None
        try:
            while unparsed:
                function, source = unparsed.popitem()
                if _still_holds(function, source):
                    if function not in self._doubtful:
                        unparsed[function] = source
                        return True
                    function._body.load()
        finally:
            if own is not None:
                unparsed[cast(Function, target)] = own
        self._catch_up()
        listed = self._instructions.get(target, {})
        kept: dict[Instruction, None] = {}
        found = False
        while listed and not found:
            user = listed.popitem()[0]
            if _uses(user, target):
                kept[user], found = None, user.block.function is not target
        listed.update(kept)
        return found

    def references(self, user: Global) -> list[Global]:
        """The globals that a header and a body use, in the module's order."""
        found = set(_globals_of(user._header.constants().values()))
        if isinstance(user, Function):
            text = None if user._body.is_parsed else user._body.text
            if text is not None and not _IN_METADATA.search(text):
                found.update(self._named(text))
            else:
                found.update(_globals_of([value for each in user.instructions() for value in each.operands]))
        return sorted([each for each in found if not each.is_erased], key=lambda each: each._position)

    def release(self, target: Global, *, with_own_body: bool = True) -> list[Observer]:
        """Make sure that no text of a body or a variable spells a global's name, and return its observers."""
        self._parse_users(target, with_own_body)
        for twin in self._new_copies:
            for name in mentioned_globals(twin._body.text or ""):
                self._copies.setdefault(name, WeakSet()).add(twin)
        self._new_copies.clear()
        for twin in self._copies.pop(target.text, ()):
            twin._body.drop_text()
        observers = list(self._observers.get(target, ()))
        for user in (*self._holders.get(target, ()), *self._instructions.get(target, ()), *observers):
            place = user.instruction if isinstance(user, DebugRecord) else user
            if isinstance(place, Global):
                place._definition = None
            elif place is not None and not place.is_erased and not place.block.is_erased:
                place.block.function._body.source = None
        return observers

    def forget(self, target: Global) -> None:
        """A global was removed."""
        for table in (self._instructions, self._observers):
            table.pop(target, None)
        self._unparsed.pop(target.text, None)
        self.header_changed(target)
        if isinstance(target, Function):
            self._doubtful.discard(target)

    # Keeping up

    def _parse_users(self, target: Global, with_own_body: bool = True) -> None:
        self._catch_up()
        for function, source in self._unparsed.get(target.text, {}).items():
            if _still_holds(function, source) and (with_own_body or function is not target):
                function._body.load()
        self._unparsed.pop(target.text, None)
        self._catch_up()

    def _catch_up(self) -> None:
        if not self._is_built:
            self._is_built = True
            self._new_headers = dict.fromkeys(self._module._symbols.values())
            self._new_bodies = dict.fromkeys(self._module.functions)
        while self._new_headers:
            self._index_header(self._new_headers.popitem()[0])
        while self._new_bodies:
            self._index_body(self._new_bodies.popitem()[0])
        while self._new_instructions:
            self._index_instruction(self._new_instructions.popitem()[0])

    def _index_header(self, item: Global) -> None:
        for target in self._held.pop(item, ()):
            del self._holders[target][item]
        if item.is_erased:
            return
        if held := _globals_of(item._header.constants().values()):
            self._held[item] = held
            for target in held:
                self._holders.setdefault(target, {})[item] = None
        for _, node in item._header.attachments:
            self._observe(item, self._named(node))

    def _index_body(self, function: Function) -> None:
        if function.is_erased:
            return
        if not any(journal is self._new_instructions for journal in function._journals):
            function._journals += (self._new_instructions,)
        body = function._body
        if body.is_parsed:
            for instruction in function.instructions():
                self._index_instruction(instruction)
        elif body.source is not None and "@" in (text := body.source.text):
            if _IN_METADATA.search(text):
                self._doubtful.add(function)
            for name in mentioned_globals(text):
                self._unparsed.setdefault(name, {})[function] = body.source

    def _index_instruction(self, instruction: Instruction) -> None:
        for operand in instruction.operands:
            if operand._users is None:
                if isinstance(operand, MetadataValue):
                    self._observe(instruction, self._named(operand.text))
                for target in globals_in(cast(Constant, operand), Global):
                    self._instructions.setdefault(target, {})[instruction] = None
        if "@" in instruction._meta:
            self._observe(instruction, self._named(instruction._meta))
        for record in instruction._records:
            self._observe(record, _globals_of((*record.values, record.address)))

    def _observe(self, observer: Observer, targets: Iterable[Global]) -> None:
        for target in targets:
            self._observers.setdefault(target, {})[observer] = None

    def _named(self, text: str) -> Iterator[Global]:
        return filter(None, map(self._module._symbols.get, mentioned_globals(text) if "@" in text else ()))


def _globals_of(values: Iterable[Value | None]) -> list[Global]:
    constants = dict.fromkeys([value for value in values if isinstance(value, Constant)])
    return list(dict.fromkeys([found for constant in constants for found in globals_in(constant, Global)]))


def _still_holds(function: Function, source: object) -> bool:
    return function._body.source is source and not function._body.is_parsed and not function.is_erased


def _uses(user: Instruction, target: Global) -> bool:
    if user.is_erased or user.block.is_erased or user.block.function.is_erased:
        return False
    return target in user.operands or target in _globals_of(user.operands)


def _place(user: Instruction | Global) -> tuple[int, int, float]:
    if isinstance(user, Global):
        return user._position, -1, 0
    block = user.block
    if not block._ordered:
        block._number()
    return block.function._position, block.function._body.position_of(block), user._order
