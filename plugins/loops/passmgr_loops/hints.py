"""A loop's `!llvm.loop` metadata, which carries `#pragma unroll` and the promise to make progress."""

from __future__ import annotations

from passmgr.analyses import Loop
from passmgr.ir import Block, ConstantInt, MDNode

_PREFIX = "llvm.loop."


def hints_of(loop: Loop) -> dict[str, int]:
    """Each hint by its name without `llvm.loop.`, with its number, or 1 if it has none."""
    node = loop.latch and loop.latch.terminator.attachment("llvm.loop")
    hints = {}
    for entry in node.operands[1:] if node else ():
        if isinstance(entry, MDNode) and (name := _name_of(entry)):
            number = entry.operands[-1]
            hints[name] = number.value if isinstance(number, ConstantInt) else 1
    return hints


def set_hint(latch: Block, name: str, number: ConstantInt | None = None, *, dropping: str | None = None) -> None:
    """Give the loop of a latch an identity of its own with this hint, less those whose names start with `dropping`."""
    metadata, node = latch.function.module.metadata, latch.terminator.attachment("llvm.loop")
    kept = [
        entry
        for entry in (node.operands[1:] if node else ())
        if not (isinstance(entry, MDNode) and _name_of(entry).startswith(dropping or name))
    ]
    hint = metadata.make_tuple(_PREFIX + name, *([] if number is None else [number]))
    latch.terminator.set_metadata("llvm.loop", metadata.make_identifier(*kept, hint))


def must_progress(loop: Loop) -> bool:
    """Whether it is undefined behaviour for a loop to run for ever without being seen to do anything."""
    attributes = loop.function.attributes
    return attributes.has("mustprogress") or attributes.has("willreturn") or "mustprogress" in hints_of(loop)


def _name_of(entry: MDNode) -> str:
    first = next(iter(entry.operands), None)
    return first.removeprefix(_PREFIX) if isinstance(first, str) else ""
