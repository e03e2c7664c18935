"""A module to the text of an ami program, laid out as A-Mini's own writer does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Set
from typing import cast

from passmgr.errors import IRError
from passmgr.formats.ami import intrinsics
from passmgr.formats.ami.assignment import Assignments
from passmgr.formats.ami.coalescing import leave_ssa
from passmgr.formats.ami.peepholes import fold_branch_conditions, forward_slots
from passmgr.formats.ami.program import Operand, Program, Statement
from passmgr.formats.ami.selection import Selection
from passmgr.ir import Function, Module
from passmgr.ir.internals import format_data


def write_module(module: Module) -> str:
    """The text of the ami program that does what a module does."""
    notes, block_notes = cast(
        "tuple[list[str], dict[str, list[str]]]", format_data(module).get(intrinsics.NOTES, ([], {}))
    )
    selection = Selection(_main(module), block_notes)
    program = selection.program
    program.notes = notes
    fold_branch_conditions(program)
    if selection.slots:
        forward_slots(program, selection.slots)
    leave_ssa(program, selection.registers, selection.labels)
    if selection.slots:
        _initialize(program, selection.slots)
    return "".join(f"{line}\n" for line in _lines(program))


def _main(module: Module) -> Function:
    # The bodies that go with LLVM's text, so that it can run, are not part of the program.
    others = [each for each in module.definitions if each.name != "main" and not each.attributes.has(intrinsics.MARK)]
    if others:
        raise IRError(f"cannot write {others[0].text} as ami: a program is one function, @main")
    main = module.get("main")
    if not isinstance(main, Function) or main.is_declaration:
        raise IRError("cannot write the module as ami: it does not define @main")
    return main


def _initialize(program: Program, slots: Set[str]) -> None:
    """To load a slot that was never stored is no error, but to use such a register is."""
    used = {str(statement.operands[index]) for statement, index in Assignments(program).doubtful}
    program.entry.statements[:0] = [Statement("copy", slot, [0]) for slot in sorted(used & slots)]


def _lines(program: Program) -> Iterator[str]:
    yield from _comments(program.notes, "")
    for block in program.reverse_postorder():
        yield f"@{block.label}:"
        yield from _comments(block.notes, "    ")
        for statement in block.statements:
            yield f"    {_instruction(statement)}"
            yield from _comments(statement.notes, "    ")


def _comments(notes: Iterable[str], indent: str) -> Iterator[str]:
    return (f"{indent};{' '.join(note.split())}" for note in notes)


def _instruction(statement: Statement) -> str:
    operands, labels = [_operand(each) for each in statement.operands], statement.labels
    match statement.op:
        case "copy":
            return f"%{statement.target} = {operands[0]}"
        case "phi":
            pairs = ", ".join(f"[{operand}, @{label}]" for operand, label in zip(operands, labels, strict=True))
            return f"%{statement.target} = phi {pairs}"
        case "read":
            return f"read %{statement.target}"
        case "write":
            return f"write {operands[0]}"
        case "goto":
            return f"goto @{labels[0]}"
        case "branch":
            return f"branch {operands[0]} ? @{labels[0]} : @{labels[1]}"
        case "brkpt":
            return f"brkpt !{labels[0]}"
        case "exit":
            return "exit"
    return f"%{statement.target} = {operands[0]} {statement.op} {operands[1]}"


def _operand(operand: Operand) -> str:
    return f"%{operand}" if isinstance(operand, str) else str(operand)
