"""Functions. A body stays text until something looks at it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Protocol

from passmgr.errors import IRError
from passmgr.ir.attributes import NO_ATTRIBUTES, Attributes
from passmgr.ir.block import Block
from passmgr.ir.constants import Poison, zero
from passmgr.ir.globals import Callee, Header
from passmgr.ir.instruction import Instruction
from passmgr.ir.metadata import DISubprogram
from passmgr.ir.phi import Phi
from passmgr.ir.spelling import read_name
from passmgr.ir.terminators import Terminator
from passmgr.ir.types import TOKEN, FunctionType
from passmgr.ir.values import Argument, Local, Value

if TYPE_CHECKING:
    from passmgr.ir.module import Module


class BodySource(Protocol):
    """A body that has not been parsed."""

    @property
    def text(self) -> str:
        """All that stands between the braces."""

    def load(self, function: Function) -> None:
        """Fill an empty function, whose `_arguments` exist, with blocks. It may be called for several copies."""


class Function(Callee):
    """A declaration or a definition.

    `revision` grows with every edit, and `cfg_revision` with those that touch blocks or edges.
    """

    __slots__ = (
        "_addressed",
        "_arguments",
        "_first",
        "_last",
        "_listed",
        "_loaded",
        "_origin",
        "_postorder",
        "_source",
        "_source_revision",
        "_verified",
        "cfg_revision",
        "revision",
    )
    _listed: tuple[Block, ...] | None
    _postorder: tuple[int, tuple[Block, ...]] | None

    def __init__(
        self,
        module: Module,
        text: str,
        function_type: FunctionType,
        header: Header | None = None,
        linkage: str = "",
        address_space: int = 0,
        source: BodySource | None = None,
    ) -> None:
        """For readers; a pass calls `Module.add_function` or `Module.declare`."""
        super().__init__(module, text, linkage, address_space)
        self.function_type = function_type
        self.revision = self.cfg_revision = 0
        self._header = header or Header(parameter_attributes=(NO_ATTRIBUTES,) * len(function_type.parameters))
        self._reset(source)

    @property
    def is_declaration(self) -> bool:
        return self._first is None and self._source is None

    @property
    def arguments(self) -> tuple[Argument, ...]:
        if not self._loaded:
            self._load()
        return self._arguments

    @property
    def entry(self) -> Block:
        if not self._loaded:
            self._load()
        if self._first is None:
            raise IRError(f"{self.text} is only declared")
        return self._first

    @property
    def blocks(self) -> tuple[Block, ...]:
        """A snapshot in the order of the text, which costs nothing until the list changes."""
        if not self._loaded:
            self._load()
        if self._listed is None:
            found = []
            block = self._first
            while block is not None:
                found.append(block)
                block = block._next
            self._listed = tuple(found)
        return self._listed

    def instructions(self) -> Iterator[Instruction]:
        """Every instruction. Edit freely meanwhile: erased ones are skipped, and those added nearby are not seen."""
        for block in self.blocks:
            for instruction in block.instructions:
                if instruction.block is not None:
                    yield instruction

    def reverse_postorder(self) -> tuple[Block, ...]:
        """The reachable blocks, each before its successors but for back edges. Cached until the graph changes."""
        entry = self.entry
        if self._postorder is None or self._postorder[0] != self.cfg_revision:
            order, seen = [], {entry}
            stack = [(entry, reversed(entry.successors))]
            while stack:
                for successor in stack[-1][1]:
                    if successor not in seen:
                        seen.add(successor)
                        stack.append((successor, reversed(successor.successors)))
                        break
                else:
                    order.append(stack.pop()[0])
            self._postorder = self.cfg_revision, tuple(reversed(order))
        return self._postorder[1]

    def add_block(self, name: str | None = None, *, before: Block | None = None, after: Block | None = None) -> Block:
        """A new, empty block: at the end, or beside another."""
        self._load()
        block = Block(self, name or None)
        self._link(block, after._next if after else before)
        return block

    def remove_blocks(self, blocks: Iterable[Block]) -> None:
        """Erase blocks that no other block leads to. Whatever still uses their values gets poison."""
        doomed = dict.fromkeys(blocks)
        for block in doomed:
            if any(source not in doomed for source in block._preds):
                raise IRError(f"cannot remove {block!r}: another block still leads to it")
        for block in doomed:
            for successor in block.successors:
                if successor not in doomed:
                    successor._forget(block)
            for instruction in block.instructions:
                for record in instruction._records:
                    record._unwatch()
                instruction._records = ()
                instruction._discard()
                if instruction._users:
                    type = instruction.type
                    instruction.replace_uses(zero(type) if type is TOKEN else Poison(type))
            self._unlink(block)

    def remove_unreachable_blocks(self) -> bool:
        """Erase the blocks that the entry does not lead to, and say whether there were any."""
        reachable = self.reverse_postorder()
        if len(reachable) == len(self.blocks):
            return False
        kept = set(reachable)
        self.remove_blocks([block for block in self.blocks if block not in kept])
        return True

    def set_attributes(self, attributes: Attributes) -> None:
        """Change the function attributes. Callers rely on them, so this is for module passes."""
        self._header = self._header._replace(attributes=attributes)
        self.module._changed()

    @property
    def subprogram(self) -> str | None:
        """Its `!dbg` attachment, which it has under -g."""
        return self._header.metadata.partition("!dbg ")[2].partition(" ")[0] or None

    @property
    def debug_info(self) -> DISubprogram | None:
        """What debug info says of it: `subprogram`, as an object."""
        node = self.subprogram and self.module.metadata.node(self.subprogram)
        return node if isinstance(node, DISubprogram) else None

    @property
    def source_name(self) -> str:
        """Its name in the source, with its namespaces and classes, if debug info gives one; or else its `name`."""
        subprogram = self.debug_info
        return subprogram.qualified_name if subprogram and subprogram.name else self.name

    def copy(self) -> Function:
        """A twin that is not among the module's functions. It costs nothing while the body is as it was read."""
        twin = object.__new__(Function)
        twin.type, twin.module, twin.function_type, twin._users = self.type, self.module, self.function_type, None
        twin._text, twin._name, twin._linkage = self._text, self._name, self._linkage
        twin._header, twin._intrinsic = self._header, self._intrinsic
        twin.revision = twin.cfg_revision = 0
        twin._take_body(self)
        return twin

    def restore(self, saved: Function) -> None:
        """Go back to the body of a `copy`. The present blocks, instructions and arguments are no longer of use."""
        self._header = saved._header
        self.revision += 1
        self.cfg_revision += 1
        self._take_body(saved)

    def __str__(self) -> str:
        from passmgr.ir.printing import format_function

        return format_function(self)

    def __repr__(self) -> str:
        return f"<function {self.text}>"

    # The bookkeeping behind every edit

    def _reset(self, source: BodySource | None) -> None:
        """Forget the parsed body, and have `source` in its place."""
        self._source = source
        self._source_revision = self.revision  # While the revision is this, the source says what the body does.
        self._origin = source  # For messages: it stays when the source is dropped as unfit to be copied out.
        self._loaded = False
        self._verified: tuple[int, int] | None = None  # Its revision and the module's when it last passed.
        self._arguments: tuple[Argument, ...] = ()
        self._first: Block | None = None
        self._last: Block | None = None
        self._listed = self._postorder = None
        self._addressed: dict[str, Block] = {}  # By the label that `blockaddress` constants know it by.

    def _load(self) -> None:
        if self._loaded:
            return
        self._loaded = True
        names = self._header.parameter_names or ("",) * len(self.function_type.parameters)
        self._arguments = tuple(
            [Argument(self, index, read_name(name[1:]) if name else None) for index, name in enumerate(names)]
        )
        source, revisions = self._source, (self.revision, self.cfg_revision)
        if source is not None:
            try:
                source.load(self)
            except BaseException:
                self._reset(source)
                raise
            finally:  # Parsing is no edit.
                self.revision, self.cfg_revision = revisions
                self._source_revision = self.revision

    def _take_body(self, model: Function) -> None:
        if model._source is not None and model._source_revision == model.revision:
            self._reset(model._source)
            return
        self._reset(None)
        self._load()
        twins: dict[Value, Value] = {}
        for old, new in zip(model.arguments, self._arguments, strict=True):
            new._name, twins[old] = old._name, new
        blocks = {block: self.add_block(block._name) for block in model.blocks}
        twins.update(blocks.items())
        pairs = []
        for block, twin in blocks.items():
            twin.address_taken = block.address_taken
            for instruction in block.instructions:
                twins[instruction] = made = twin.append(instruction.clone(twins))
                pairs.append((instruction, made))
        for instruction, made in pairs:
            for operand in made.operands:
                if operand in twins:  # It is defined later in the text.
                    made.replace_operand(operand, twins[operand])
            if isinstance(made, Phi):
                made._blocks = [blocks.get(block, block) for block in made._blocks]
            for record in instruction._records:
                record.clone(twins).insert_before(made)
        self._addressed = {label: blocks[block] for label, block in model._addressed.items() if block in blocks}
        self._normalize()

    def _normalize(self) -> None:
        """List users and predecessors in the order of the text, so that they do not depend on earlier edits."""
        if not self._loaded:
            return
        blocks = self.blocks
        values: list[Local] = [*self._arguments, *blocks]
        for block in blocks:
            block._preds = {}
            values += block.instructions
        for value in values:
            value._users, value._debug = {}, None
        for block in blocks:
            for instruction in block.instructions:
                instruction._add_uses(instruction.operands)
                for record in instruction._records:
                    record._watch()
            if isinstance(block._last, Terminator):
                for target in block._last.targets:
                    target._preds[block] = target._preds.get(block, 0) + 1

    def _link(self, block: Block, before: Block | None) -> None:
        previous = self._last if before is None else before._prev
        block._prev, block._next = previous, before
        self._join(previous, block)
        self._join(block, before)

    def _unlink(self, block: Block) -> None:
        self._join(block._prev, block._next)
        block.is_erased = True

    def _join(self, first: Block | None, second: Block | None) -> None:
        if first is None:
            self._first = second
        else:
            first._next = second
        if second is None:
            self._last = first
        else:
            second._prev = first
        self._listed = None
        self.revision += 1
        self.cfg_revision += 1
