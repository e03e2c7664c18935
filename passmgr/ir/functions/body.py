"""The state of a function's body: text that has not been parsed, blocks, or both while they agree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from passmgr.ir.basics.guard import put
from passmgr.ir.basics.spelling import read_name
from passmgr.ir.basics.values import Argument, Local, Value
from passmgr.ir.functions.block import Block
from passmgr.ir.functions.copying import copy_blocks_into
from passmgr.ir.functions.names import Names
from passmgr.ir.instructions.phi import Phi
from passmgr.ir.instructions.terminators import Terminator

if TYPE_CHECKING:
    from passmgr.ir.functions.function import Function


class BodySource(Protocol):
    """A body that has not been parsed."""

    @property
    def text(self) -> str:
        """All that stands between the braces."""

    def load(self, function: Function) -> None:
        """Fill an empty function, whose arguments exist, with blocks. It may be called for several copies."""


class Body:
    """All that a function has besides its header. To give a function another body is to swap this one object."""

    __slots__ = (
        "addressed",
        "argument_names",
        "arguments",
        "called",
        "first",
        "function",
        "is_parsed",
        "last",
        "listed",
        "numbered",
        "origin",
        "postorder",
        "settled",
        "source",
        "source_revision",
        "verified",
    )

    def __init__(self, function: Function, source: BodySource | None, argument_names: tuple[str, ...] = ()) -> None:
        self.function = function
        self.source = source
        self.source_revision = function.revision  # While the revision is this, the source says what the body does.
        self.origin = source  # For messages: it stays when the source is dropped as unfit to be copied out.
        self.argument_names = argument_names  # With their `%`, as the source has them.
        self.verified: tuple[int, int] | None = None  # The function's revision and the module's when it last passed.
        self.called: list[Function | None] | None = None  # Until it is parsed: each call's callee, if the cache knows.
        self._clear()

    def _clear(self) -> None:
        self.is_parsed = False
        self.settled: int | None = None  # The function's revision when `settle` last did its work.
        self.arguments: tuple[Argument, ...] = ()
        self.first: Block | None = None
        self.last: Block | None = None
        self.listed: tuple[Block, ...] | None = None
        self.numbered: tuple[tuple[Block, ...], dict[Block, int]] | None = None
        self.postorder: tuple[int, tuple[Block, ...]] | None = None  # With the `cfg_revision` that it holds for.
        self.addressed: dict[str, Block] = {}  # By the label that `blockaddress` constants know it by.

    @property
    def text(self) -> str | None:
        """The text that it was read from, while that still says what it does."""
        return self.source.text if self.has_text else None  # type: ignore[union-attr]

    @property
    def has_text(self) -> bool:
        """Whether `text` is not None."""
        return self.source is not None and self.source_revision == self.function.revision

    @property
    def is_verified(self) -> bool:
        """Whether the verifier has passed it, and nothing that could make it invalid has changed since."""
        self.function.module._doubt_users()
        return self.verified == (self.function.revision, self.function.module._wide_edits)

    def mark_verified(self) -> None:
        """Note that the verifier has passed it as it is now."""
        self.function.module._doubt_users()
        self.verified = self.function.revision, self.function.module._wide_edits

    def load(self) -> None:
        """Parse it, unless that has been done. Parsing is no edit."""
        if self.is_parsed:
            return
        function = self.function
        self.is_parsed = True
        names = self.argument_names or ("",) * len(function.function_type.parameters)
        self.arguments = tuple(
            [Argument(function, index, read_name(name[1:]) if name else None) for index, name in enumerate(names)]
        )
        if self.source is not None:
            revisions = function.revision, function.cfg_revision
            try:
                self.source.load(function)
            except BaseException:
                self._clear()
                raise
            finally:
                function.revision, function.cfg_revision = revisions
                self.source_revision = function.revision
            function.module._uses.body_changed(function)

    def drop_text(self) -> None:
        """Parse it and forget the text, which can no longer be copied out as it is."""
        self.load()
        self.source = None

    def settle(self) -> None:
        """Make an edited body just what parsing its text would give, so that it matters not where it was edited."""
        if self.is_parsed and not self.has_text and self.settled != self.function.revision:
            self.settled = self.function.revision
            for value, spelling in Names(self.function).items():
                if isinstance(value, Local) and value._name is not None and value._name != spelling[1:]:
                    value._name = read_name(spelling[1:])
                if type(value) is Phi and value._spelling and not value._is_spelled_as_read():
                    value._spelling = None
            self.normalize()

    def normalize(self) -> None:
        """List users and predecessors in the order of the text, so that they do not depend on earlier edits."""
        if not self.is_parsed:
            return
        blocks = self.function.blocks
        values: list[Local] = [*self.arguments, *blocks]
        for block in blocks:
            block._preds.clear()
            values += block.instructions
        for value in values:
            value._users.clear()
            if value._debug:
                value._debug.clear()
        for block in blocks:
            for instruction in block.instructions:
                for operand in instruction.operands:
                    if (users := operand._users) is not None:
                        users[instruction] = users[instruction] + 1 if instruction in users else 1
                for record in instruction._records:
                    record._watch()
            if isinstance(block._last, Terminator):
                for target in block._last.targets:
                    target._preds[block] = target._preds.get(block, 0) + 1

    def fill_from(self, model: Body) -> None:
        """Give this empty body a copy of the blocks of another, whose function has the same type."""
        self.load()
        function = self.function
        twins: dict[Value, Value] = {}
        for old, new in zip(model.function.arguments, self.arguments, strict=True):
            new._name, twins[old] = old._name, new
        blocks = copy_blocks_into(function, model.function.blocks, twins)
        if not blocks:
            return
        self.first, self.last, self.listed = blocks[0], blocks[-1], blocks
        function._count_new_body()
        for journal in function._journals:
            journal.update(dict.fromkeys(function.instructions()))
        for edge_journal in function._edge_journals:
            edge_journal.update(dict.fromkeys(blocks))
        for label, block in model.addressed.items():
            if isinstance(twin := twins.get(block), Block):
                self.note_address(label, twin)
        if model.settled == model.function.revision:
            self.settled = function.revision

    def trade_functions(self, other: Body) -> None:
        """Belong to the function of another body, and give it this one's. For both that counts as an edit."""
        trades = [
            (body, function, body.has_text, body.settled == body.function.revision)
            for body, function in ((self, other.function), (other, self.function))
        ]
        for body, function, has_text, is_settled in trades:
            body.function, function._body = function, body
            function._count_new_body()
            body.source_revision = function.revision if has_text else -1
            body.settled = function.revision if is_settled else None
            body.verified = body.postorder = None
            for argument in body.arguments:
                put(argument, "function", function)
            for block in function.blocks if body.is_parsed else ():
                block._move_to(function)

    def note_address(self, label: str, block: Block) -> None:
        """Say that `blockaddress` constants know a block by this label."""
        block._mark_addressed(label)

    def position_of(self, block: Block) -> int:
        """How many blocks stand before this one."""
        blocks = self.function.blocks
        if self.numbered is None or self.numbered[0] is not blocks:
            self.numbered = blocks, {each: position for position, each in enumerate(blocks)}
        return self.numbered[1][block]

    def link(self, block: Block, before: Block | None) -> None:
        """Put a block in the list: before another, or last."""
        self._join(self.last if before is None else before._prev, block)
        self._join(block, before)

    def unlink(self, block: Block) -> None:
        """Take a block out of the list for good."""
        self._join(block._prev, block._next)
        block._mark_erased()

    def _join(self, first: Block | None, second: Block | None) -> None:
        if first is None:
            self.first = second
        else:
            first._next = second
        if second is None:
            self.last = first
        else:
            second._prev = first
        self.listed = None
        self.function.revision += 1
        self.function.cfg_revision += 1
