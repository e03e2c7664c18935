"""Functions. A body stays text until something looks at it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from passmgr.errors import IRError
from passmgr.ir.basics.attributes import NO_ATTRIBUTES, Attributes
from passmgr.ir.basics.constants import BlockAddress, Constant, ConstantExpr, ConstantInt, Poison, globals_in, zero
from passmgr.ir.basics.demangling import demangle, short_name
from passmgr.ir.basics.header import Header
from passmgr.ir.basics.notebook import highlighted
from passmgr.ir.basics.types import I32, TOKEN, FunctionType
from passmgr.ir.basics.values import Argument, Value, checked_name
from passmgr.ir.functions.block import Block
from passmgr.ir.functions.body import Body, BodySource
from passmgr.ir.globals import Callee
from passmgr.ir.instructions.calls import CallBase
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.metadata import DISubprogram

if TYPE_CHECKING:
    from passmgr.ir.modules.module import Module

_DEFINITIONS_ONLY = ("dbg", "prof")  # Kinds of attachment that describe a body.


class Function(Callee):
    """A declaration or a definition. Make one with `Module.add_function` or `Module.declare`.

    `revision` grows with every edit of the body, and `cfg_revision` with those that touch blocks or edges. Callers
    rely on the header, so an edit of that counts in the module's `revision`.
    """

    __slots__ = ("_body", "_edge_journals", "_journals", "cfg_revision", "revision")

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
        """For readers."""
        header = header or Header(parameter_attributes=(NO_ATTRIBUTES,) * len(function_type.parameters))
        self._start(module, text, header._replace(linkage=linkage) if linkage else header, address_space)
        self._function_type = function_type
        self.revision = self.cfg_revision = 0
        self._journals: tuple[dict[Instruction, None], ...] = ()  # Each collects the instructions that are edited.
        self._edge_journals: tuple[dict[Block, None], ...] = ()  # Each collects the blocks whose edges change.
        self._body = Body(self, source)

    @property
    def is_declaration(self) -> bool:
        """Whether it has no body."""
        body = self._body
        return body.first is None and body.source is None

    @property
    def arguments(self) -> tuple[Argument, ...]:
        """Its parameters, as values for its body."""
        if (reads := self._module._reads) is not None:
            reads.setdefault(("body", self), self.revision)
        body = self._body
        if not body.is_parsed:
            body.load()
        return body.arguments

    @property
    def entry(self) -> Block:
        """The first block. It is an error to ask a declaration."""
        if (reads := self._module._reads) is not None:
            reads.setdefault(("body", self), self.revision)
        body = self._body
        if not body.is_parsed:
            body.load()
        if body.first is None:
            raise IRError(f"{self.text} is only declared")
        return body.first

    @property
    def blocks(self) -> tuple[Block, ...]:
        """A snapshot in the order of the text, which costs nothing until the list changes."""
        if (reads := self._module._reads) is not None:
            reads.setdefault(("body", self), self.revision)
        body = self._body
        if not body.is_parsed:
            body.load()
        if body.listed is None:
            found = []
            block = body.first
            while block is not None:
                found.append(block)
                block = block._next
            body.listed = tuple(found)
        return body.listed

    def instructions(self) -> Iterator[Instruction]:
        """Every instruction. Edit freely meanwhile: erased ones are skipped, and those added nearby are not seen."""
        for block in self.blocks:
            for instruction in block.instructions:
                if instruction.block is not None:
                    yield instruction

    def reverse_postorder(self) -> tuple[Block, ...]:
        """The reachable blocks, each before its successors but for back edges. Cached until the graph changes."""
        entry, body = self.entry, self._body
        if body.postorder is None or body.postorder[0] != self.cfg_revision:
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
            body.postorder = self.cfg_revision, tuple(reversed(order))
        return body.postorder[1]

    def add_block(self, name: str | None = None, *, before: Block | None = None, after: Block | None = None) -> Block:
        """A new, empty block: at the end, or beside another."""
        self._body.load()
        beside = after or before
        if beside is not None and (beside.function is not self or beside.is_erased):
            raise IRError(f"cannot add a block beside {beside!r}: that is not in {self.text}")
        block = Block(self, checked_name(name))
        self._body.link(block, after._next if after else before)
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
                    successor.remove_phi_entries(block)
            for instruction in block.instructions:
                for record in instruction._records:
                    record._unwatch()
                instruction._records = ()
                instruction._discard()
                if instruction._users:
                    type = instruction.type
                    instruction.replace_uses(zero(type) if type is TOKEN else Poison(type))
            self._body.unlink(block)

    def remove_unreachable_blocks(self) -> bool:
        """Erase the blocks that the entry does not lead to, and say whether there were any."""
        reachable = self.reverse_postorder()
        if len(reachable) == len(self.blocks):
            return False
        kept = set(reachable)
        self.remove_blocks([block for block in self.blocks if block not in kept])
        return True

    def set_attributes(self, attributes: Attributes) -> None:
        """Assign `attributes`. Callers rely on them, so this is for module passes."""
        self.attributes = attributes

    @property
    def is_address_taken(self) -> bool:
        """Whether the module uses it in any way but to call it, with its own type. This is for module passes."""
        for user in self.users:
            if not isinstance(user, CallBase) or user.called_function is not self:
                return True
            constants = [operand for operand in user.operands[:-1] if isinstance(operand, Constant)]
            if any(self in globals_in(constant, Function) for constant in constants):
                return True
        return False

    @property
    def subprogram(self) -> str | None:
        """Its `!dbg` attachment, which it has under -g."""
        return self.get_metadata("dbg")

    @property
    def debug_info(self) -> DISubprogram | None:
        """What debug info says of it: `subprogram`, as an object."""
        node = self.attachment("dbg")
        return node if isinstance(node, DISubprogram) else None

    @debug_info.setter
    def debug_info(self, subprogram: DISubprogram | None) -> None:
        if subprogram is not None and not isinstance(subprogram, DISubprogram):
            raise IRError(f"the debug info of a function is a DISubprogram or None, not {subprogram!r}")
        self.set_metadata("dbg", subprogram)

    @property
    def source_name(self) -> str:
        """Its name in the source, with its namespaces and classes, from debug info or from its symbol."""
        subprogram = self.debug_info
        if subprogram and subprogram.name:
            return subprogram.qualified_name
        full = demangle(self.name)
        return self.name if full is None else short_name(full)

    # Whole bodies

    def delete_body(self) -> None:
        """Turn a definition into an `external` declaration, with no comdat, personality or debug info."""
        if self.is_declaration:
            return
        dummy = ConstantExpr(self.type, "inttoptr", (ConstantInt(I32, 1),))  # What LLVM leaves of a block's address.
        self._replace_addresses(dict.fromkeys(self._body.addressed, dummy))
        self._become_declaration()

    def move_body_to(self, target: Function, arguments: Sequence[Value] | None = None) -> None:
        """Give the blocks to a function that has none, and become a declaration.

        `arguments` says what stands for each of this function's arguments: by default, those of `target`. The
        personality and the debug info go with the blocks. If the result has another type, the caller sees to each
        `ret`.
        """
        if self.is_declaration or not target.is_declaration or target.module is not self.module:
            raise IRError(f"cannot move a body from {self.text} to {target.text}: it goes to a declaration beside it")
        values = target.arguments if arguments is None else tuple(arguments)
        if [getattr(value, "type", None) for value in values] != list(self._function_type.parameters):
            raise IRError(f"cannot move the body of {self.text}: each of its arguments needs a value of its type")
        for old, new in zip(self.arguments, values, strict=True):
            if isinstance(new, Argument) and new.name is None:
                new.name = old.name
            old.replace_uses(new)
        source, body = self._body, target._body
        body.load()
        for block in self.blocks:
            block._move_to(target)
        body.first, body.last, body.listed, body.addressed = source.first, source.last, None, source.addressed
        target._count_new_body()
        self.module._uses.body_changed(target)
        source.first, source.last, source.listed, source.addressed = None, None, None, {}
        self._replace_addresses({label: BlockAddress(target, label) for label in body.addressed})
        target.personality = target.personality or self.personality
        for kind in _DEFINITIONS_ONLY:
            target.set_metadata(kind, self.get_metadata(kind) or target.get_metadata(kind))
        self._become_declaration()

    def copy(self) -> Function:
        """A twin that is not among the module's functions. It costs nothing while the body is as it was read."""
        self._note_all_read()
        twin = Function(self._module, self._text, self._function_type, self._header, "", self._type.address_space)
        twin._copy_body(self._body)
        if twin._body.source is not None:
            self._module._uses.copy_made(twin)
        return twin

    def restore(self, saved: Function) -> None:
        """Go back to the header and body of a `copy`. The present blocks, instructions and arguments are of no use."""
        if saved._function_type is not self._function_type or saved._module is not self._module:
            raise IRError(f"cannot restore {self.text} from {saved.text}, which is no copy of it")
        if saved._header != self._header:
            self._set_header(saved._header)
        self._count_new_body()
        self._copy_body(saved._body)

    def __str__(self) -> str:
        self._note_all_read()
        from passmgr.ir.text.printing import format_function

        return format_function(self)

    def _repr_html_(self) -> str:
        return highlighted(str(self))

    def __repr__(self) -> str:
        return f"<function {self.text}>"

    # The bookkeeping behind every edit

    def _note_all_read(self) -> None:
        if (reads := self._module._reads) is not None:
            reads.setdefault(("body", self), self.revision)
            reads["header", self] = None

    def _swap_body(self, body: Body) -> None:
        block = self._body.first
        while block is not None:
            block._mark_erased()
            block = block._next
        self._body = body
        self._module._uses.body_changed(self)

    def _count_new_body(self) -> None:
        self.revision += 1
        self.cfg_revision += 1

    def _copy_body(self, model: Body) -> None:
        if model.has_text:
            self._swap_body(Body(self, model.source, model.argument_names))
        else:
            self._swap_body(Body(self, None, model.argument_names))
            self._body.fill_from(model)

    def _replace_addresses(self, by_label: dict[str, Constant]) -> None:
        if by_label and not self.is_erased:
            self._module._replace({BlockAddress(self, label): new for label, new in by_label.items()}, None)

    def _become_declaration(self) -> None:
        self._swap_body(Body(self, None))
        self._count_new_body()
        header = self._header
        self._set_header(
            header._replace(
                linkage="external",
                dll_storage=None if header.dll_storage == "dllexport" else header.dll_storage,
                comdat=None,
                prefix=None,
                prologue=None,
                personality=None,
                attachments=tuple([pair for pair in header.attachments if pair[0] not in _DEFINITIONS_ONLY]),
            )
        )
