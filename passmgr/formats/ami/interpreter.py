"""Runs a `Program` as its text has it. It shares nothing with the IR, so it can judge what passes do."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from passmgr.errors import Error
from passmgr.formats.ami.program import BITS, Operand, Program, Statement, decimal, wrap

_NUMBER = re.compile(r"\s*+([-+]?)(\d++(?:_\d++)*+)\s*+")


class RunError(Error):
    """The program divided by zero, read past its input, or used a register that it had not assigned."""


def _shift_left(number: int, count: int) -> int:
    return number << min(count, BITS) if count >= 0 else number >> min(-count, BITS)


_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": int.__add__,
    "-": int.__sub__,
    "*": int.__mul__,
    "/": int.__floordiv__,
    "%": int.__mod__,
    "&": int.__and__,
    "|": int.__or__,
    "^": int.__xor__,
    "<<": _shift_left,
    ">>": lambda number, count: _shift_left(number, -count),
    "==": lambda a, b: 1 if a == b else 0,
    "!=": lambda a, b: 1 if a != b else 0,
    "<": lambda a, b: 1 if a < b else 0,
    "<=": lambda a, b: 1 if a <= b else 0,
}


def numbers_in(lines: Iterable[str], complain: Callable[[str], None]) -> Iterator[int]:
    """The integer on each line. A line that holds anything else is skipped with a complaint."""
    for number, line in enumerate(lines, 1):
        if found := _NUMBER.fullmatch(line):
            size = decimal(found[2].replace("_", ""))
            yield wrap(-size if found[1] == "-" else size)
        else:
            complain(f"line {number} of the input is not a decimal integer, and is skipped: {line.strip()[:40]!r}")


def execute(
    program: Program, inputs: Iterator[int], pause: Callable[[str, dict[str, int]], None] | None = None
) -> Iterator[int]:
    """Run a program, and yield what it writes. `pause` gets the name of each breakpoint and the registers."""
    statements = [each for block in program.blocks.values() for each in block.statements]
    # A literal is kept as a register that holds itself, so that no operand needs a test.
    values: dict[Operand | None, int] = {n: n for each in statements for n in each.operands if isinstance(n, int)}
    choices = {each: dict(zip(each.labels, each.operands, strict=True)) for each in statements if each.op == "phi"}
    blocks, operators, limit = program.blocks, _OPERATORS, 1 << (BITS - 1)
    block, source = program.entry, ""
    try:
        while True:
            for statement in block.statements:
                op, operands = statement.op, statement.operands
                if op in operators:
                    result = operators[op](values[operands[0]], values[operands[1]])
                    values[statement.target] = result if -limit <= result < limit else wrap(result)
                elif op == "branch":
                    source, block = block.label, blocks[statement.labels[not values[operands[0]]]]
                elif op == "goto":
                    source, block = block.label, blocks[statement.labels[0]]
                elif op == "copy":
                    values[statement.target] = values[operands[0]]
                elif op == "phi":
                    if not source:
                        raise _failure(program, statement, "a phi has nothing to choose when the program starts")
                    values[statement.target] = values[choices[statement][source]]
                elif op == "write":
                    yield values[operands[0]]
                elif op == "read":
                    if (number := next(inputs, None)) is None:
                        raise _failure(program, statement, "there is no more input to read")
                    values[statement.target] = number
                elif op == "exit":
                    return
                elif pause is not None:
                    pause(statement.labels[0], {name: n for name, n in values.items() if isinstance(name, str)})
    except KeyError as error:
        raise _failure(program, statement, f"%{error.args[0]} is used before it is assigned") from None
    except ZeroDivisionError:
        raise _failure(program, statement, "division by zero") from None


def _failure(program: Program, statement: Statement, message: str) -> RunError:
    return RunError(f"{program.path}:{statement.line}:{statement.column}: error: {message}")
