"""Whether anything can read what a write leaves in memory.

The search follows the write's version forwards through the versions made from it, and tracks which bytes are left.
A path ends when they are all overwritten, freed or out of scope. Memory that outlives the function is also read by
every way out: a return, a call that may unwind, and one that may never come back.

Once a path has gone round a loop that computes the write's address, that same pointer value may name other memory.
From then on no store counts as overwriting, and reads are judged by what holds across iterations.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from passmgr_escape import Alias

from passmgr.ir import PTR, VOID, Alloca, Argument, Call, CallBase, GlobalVariable, Instruction, Load, Value
from passmgr_ssa.aliased import MemorySSA, Version
from passmgr_ssa.aliased.allowance import Allowance
from passmgr_ssa.aliased.versions import Variable
from passmgr_ssa.dse.writes import Write, as_write, is_plain_write

_STEPS = 150
_MOST_SPANS = 32
_MOST_BYTES_TRACKED = 4096
_ALL = -1  # The mask of a write that is too long to track: it is only ever overwritten as a whole.


class Liveness:
    """Finds the writes whose bytes nothing reads."""

    def __init__(self, memory: MemorySSA, writes: Iterable[Write]) -> None:
        self._memory = memory
        self._spans: dict[Value, list[tuple[int, int | None]]] = {}  # The offset and size of each write to an object.
        for _, pointer, size in writes:
            address = memory.escape.address(pointer)
            self._spans.setdefault(address.object, []).append((address.offset, size))
        self._later: dict[Variable, dict[Version, list[Version]]] = {}
        self._observed: dict[Variable, set[Version]] = {}
        self._dead: set[Instruction] = set()
        self._allowance = Allowance(_STEPS)

    def is_dead(self, write: Write) -> bool:
        """The caller must erase the write if so: later answers rely on that."""
        if not self._may_end(write):
            return False
        version = self._memory.version_made(write.instruction)
        variable = version.variable
        if (variable.locals and version not in self._observed_versions(variable)) or self._search(write, version):
            self._dead.add(write.instruction)
            return True
        return False

    def _may_end(self, write: Write) -> bool:
        """False if the bytes outlive the function, and nothing in it can overwrite or free them."""
        target, offset, *_ = self._memory.escape.address(write.pointer)
        is_given = isinstance(target, (Load, Argument)) and not self._dies_on_exit(write.pointer)
        spans = self._spans[target]
        if not (is_given or type(target) is GlobalVariable) or len(spans) > _MOST_SPANS:
            return True
        end = offset + (write.size or 0)
        overlaps = sum(not size or not write.size or (start < end and offset < start + size) for start, size in spans)
        return overlaps > 1 or (is_given and target in self._freed)

    @cached_property
    def _freed(self) -> set[Value]:
        calls = [each for each in self._memory.effects if type(each) is Call and not each.is_erased]
        return {call.operands[0] for call in calls if call.operands[0] in self._spans and _is_deallocation(call)}

    def _search(self, write: Write, start: Version) -> bool:
        memory = self._memory
        later = self._later_versions(start.variable)
        base = memory.escape.address(write.pointer).base
        dominates, home = memory.flow.tree.dominates, start.block
        private = bool(start.variable.locals) or self._dies_on_exit(write.pointer)
        ended = False
        size = write.size
        pending = [(start, _ALL if size is None or size > _MOST_BYTES_TRACKED else (1 << size) - 1, False)]
        visited = set(pending)
        allowance = self._allowance
        allowance.start()
        for version, left, looped in pending:
            following = later.get(version, ())
            steps = len(version.readers) + len(following)
            if steps > allowance.steps:
                return False
            allowance.steps -= steps
            for reader in version.readers:
                if not reader.is_erased and self._reads(reader, write, left, looped, private, start.variable):
                    return False
            for made in following:
                if made.instruction is None:
                    block = made.block
                    varies = isinstance(base, Instruction) and dominates(block, home) and dominates(block, base.block)
                    state = (made, left, looped or varies)
                elif made is start and not looped:
                    continue
                else:
                    state = (made, left & ~self._overwritten(made.instruction, write, looped), looped)
                    if not state[1]:
                        ended = True
                        continue
                if state not in visited:
                    visited.add(state)
                    pending.append(state)
        # A write that just leads into an endless loop stays, for whoever watches the program from outside.
        return private or ended

    def _reads(
        self, reader: Instruction, write: Write, left: int, looped: bool, private: bool, variable: Variable
    ) -> bool:
        memory = self._memory
        effects = memory.effects.get(reader)
        if effects is None:
            size = memory.layout.store_size(reader.type)
            return self._reads_through(reader, reader.operands[0], size, write, left, looped)
        if not looped and self._frees(reader, write):
            return False
        if effects.leaves and not private:
            return True
        if effects.visible.reads and not variable.locals and not memory.escape.is_hidden(write.pointer):
            return True
        return any(
            touch.reads and self._reads_through(reader, reader.operands[touch.operand], touch.size, write, left, looped)
            for touch in effects.touches
        )

    def _reads_through(
        self, reader: Instruction, pointer: Value, size: int | None, write: Write, left: int, looped: bool
    ) -> bool:
        memory = self._memory
        if not looped and size is not None and left != _ALL:
            start = memory.escape.distance(write.pointer, pointer)
            if start is not None:
                return bool(left & _mask(start, size))
        found = memory.escape.alias(
            write.pointer, write.size, pointer, size, write.instruction, reader, across_iterations=looped
        )
        return found is not Alias.NO

    def _overwritten(self, writer: Instruction, write: Write, looped: bool) -> int:
        """The mask of the write's bytes that are surely gone after `writer`."""
        memory = self._memory
        if writer in memory.marked:
            return _ALL if memory.marked[writer] is memory.pointers.sole_local(write.pointer) else 0
        if looped or (writer.is_erased and writer not in self._dead):  # A redundant store kept the old bytes.
            return 0
        if not is_plain_write(writer):
            return _ALL if self._frees(writer, write) else 0
        _, pointer, size = as_write(writer, memory)
        start = memory.escape.distance(write.pointer, pointer)
        if start is None:
            return _ALL if size is not None and memory.pointers.spans_local_of(pointer, size, write.pointer) else 0
        if size is None or write.size is None:
            return _ALL if start == 0 and _same_fixed_length(write.instruction, writer, memory) else 0
        if start <= 0 and write.size <= start + size:
            return _ALL
        return _mask(start, size) if write.size <= _MOST_BYTES_TRACKED else 0

    def _frees(self, call: Instruction, write: Write) -> bool:
        if type(call) is not Call or len(call.operands) < 2:
            return False
        memory = self._memory
        return call.operands[0] is memory.escape.address(write.pointer).object and _is_deallocation(call)

    def _dies_on_exit(self, pointer: Value) -> bool:
        value = self._memory.escape.address(pointer).object
        if isinstance(value, Argument):
            return value.attributes.has("byval")
        if isinstance(value, CallBase) and self._memory.escape.is_hidden(pointer):
            return True  # New memory, to which no pointer is left.
        return isinstance(value, Alloca) or self._memory.pointers.is_only_local(pointer)

    def _later_versions(self, variable: Variable) -> dict[Version, list[Version]]:
        if variable not in self._later:
            later = self._later[variable] = {}
            for version in variable.versions:
                for earlier in version.inputs:
                    later.setdefault(earlier, []).append(version)
        return self._later[variable]

    def _observed_versions(self, variable: Variable) -> set[Version]:
        """The versions that lead to any read at all. This needs no budget, however long the chain."""
        if variable not in self._observed:
            pending = [each for each in variable.versions if any(not read.is_erased for read in each.readers)]
            observed = self._observed[variable] = set(pending)
            for version in pending:
                if len(variable.locals) > 1 or version.instruction not in self._memory.marked:
                    fresh = [earlier for earlier in version.inputs if earlier not in observed]
                    observed.update(fresh)
                    pending += fresh
        return self._observed[variable]


def _mask(start: int, size: int) -> int:
    low, high = max(start, 0), min(start + size, _MOST_BYTES_TRACKED)
    return (1 << high) - (1 << low) if low < high else 0


def _same_fixed_length(first: Instruction, second: Instruction, memory: MemorySSA) -> bool:
    """Whether two fills or copies share a length that cannot change between them, as one computed in a loop can."""
    if type(first) is not Call or type(second) is not Call or first.operands[2] is not second.operands[2]:
        return False
    length = first.operands[2]
    if not isinstance(length, Instruction) or length.block is memory.function.entry:
        return True
    return first.block is second.block and not second.is_erased and first.comes_before(second)


def _is_deallocation(call: Call) -> bool:
    callee = call.called_function
    if callee is None or call.has_attribute("nobuiltin"):
        return False
    if call.operands[0].type is not PTR or call.function.attributes.has("null_pointer_is_valid"):
        return False  # The write may have been to address zero, which freeing leaves alone.
    if callee.attributes.get("allockind") == '"free"':
        return call.argument_attribute(0, "allocptr") is not None
    caller, signature = call.function.attributes, callee.function_type
    is_free = callee.name == "free" and signature.result is VOID and tuple(signature.parameters) == (PTR,)
    return is_free and callee.is_declaration and not (caller.has('"no-builtins"') or caller.has('"no-builtin-free"'))
