"""Turn each instruction that neither calls, allocates nor branches into a function of its operands' values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from passmgr import ir
from passmgr.testing.strict import arithmetic, floats
from passmgr.testing.strict.errors import Undefined, Unsupported
from passmgr.testing.strict.memory import Memory

Step = Callable[..., Any]


def step_for(instruction: ir.Instruction, memory: Memory) -> Step:
    opcode, flags, type = instruction.opcode, instruction.details.flags, instruction.type
    match instruction:
        case ir.BitCast(value):
            return lambda bits: memory.decode(memory.encode(bits, value.type), type)
        case ir.Select(condition) if condition.type is ir.I1:
            return _choose
        case ir.BinaryOp() | ir.Compare() | ir.Cast() | ir.FNeg() | ir.Select():
            step = _lane_step(instruction, memory)
            return _lane_by_lane(step, type.count) if isinstance(type, ir.VectorType) else step
        case ir.ShuffleVector() if isinstance(source := instruction.operands[0].type, ir.VectorType):
            blank = (None,) * source.count
            return lambda a, b, mask: tuple(None if i is None else (*(a or blank), *(b or blank))[i] for i in mask)
        case ir.Freeze():
            return lambda value: _freeze(value, type, memory)
        case ir.GetElementPtr() if type is ir.PTR:
            return gep_step(
                instruction.source_type, [_bits(i.type, memory) for i in instruction.indices], flags, memory
            )
        case ir.MemoryAccess():
            return _access(instruction, memory)
        case ir.ExtractValue():
            return lambda aggregate: _extract(aggregate, instruction.indices)
        case ir.InsertValue():
            return lambda aggregate, value: _insert(aggregate, instruction.indices, value)
        case ir.ExtractElement():
            return lambda vector, i: None if i is None or vector is None or i >= len(vector) else vector[i]
        case ir.InsertElement():
            return lambda vector, x, i: None if None in (i, vector) or i >= len(vector) else _insert(vector, (i,), x)
    raise Unsupported(f"{opcode} of {type}")


def _lane_step(instruction: ir.Instruction, memory: Memory) -> Step:
    """What an instruction does to scalars, or to each lane of vectors."""
    opcode, flags = instruction.opcode, instruction.details.flags
    source, type = instruction.operands[0].type.scalar, instruction.type.scalar
    match instruction:
        case ir.Select():
            return _choose
        case ir.ICmp(predicate):
            return spreading_poison(arithmetic.comparison(predicate, flags, _bits(source, memory)))
        case ir.BinaryOp() if isinstance(type, ir.IntType):
            operation = arithmetic.binary(opcode, flags, type.bits)
            return _dividing(operation, type) if opcode.endswith(("div", "rem")) else spreading_poison(operation)
        case ir.Cast() if not isinstance(source, ir.FloatType) and not isinstance(type, ir.FloatType):
            return spreading_poison(arithmetic.cast(opcode, flags, _bits(source, memory), _bits(type, memory)))
    if flags:
        raise Unsupported(f"{opcode} with flags")
    match instruction:
        case ir.FCmp(predicate):
            return spreading_poison(floats.comparison(predicate, source))
        case ir.FNeg():
            return spreading_poison(lambda bits: bits ^ 1 << _bits(type, memory) - 1)
        case ir.Cast():
            return spreading_poison(floats.cast(opcode, source, type))
    return spreading_poison(floats.binary(opcode, type))


def _freeze(value: Any, type: ir.Type, memory: Memory) -> Any:
    data, filler = memory.encode(value, type), 0x3C if memory.unset is None else memory.unset
    memory.has_guessed |= None in data
    return memory.decode([filler if byte is None else byte for byte in data], type)


def _choose(test: int | None, if_true: Any, if_false: Any) -> Any:
    return None if test is None else if_true if test else if_false


def _lane_by_lane(step: Step, count: int) -> Step:
    return lambda *vectors: tuple(map(step, *(vector or (None,) * count for vector in vectors)))


def spreading_poison(operation: Step) -> Step:
    return lambda *values: None if None in values else operation(*values)


def gep_step(source: ir.Type, widths: list[int], flags: frozenset[str], memory: Memory) -> Step:
    addresses = (1 << memory.layout.index_bits(ir.PTR)) - 1

    def advance(address: int, *indices: int) -> int | None:
        home, type = memory.object_at(address), source
        for position, (index, bits) in enumerate(zip(indices, widths, strict=True)):
            if position and isinstance(type, ir.StructType):
                offset, type = memory.layout.field_offsets(type)[index], type.fields[index]
            else:
                if position and isinstance(type, ir.ArrayType | ir.VectorType):
                    type = type.element
                offset = arithmetic.signed(index, bits) * (memory.layout.alloc_size(type) or 0)
            address = (address + offset) & addresses
            if offset and "inbounds" in flags and (home is None or memory.object_at(address) is not home):
                return None
            if offset < 0 and "nuw" in flags:
                return None
        return address

    return spreading_poison(advance)


def _access(access: ir.MemoryAccess, memory: Memory) -> Step:
    type = access.access_type
    size, align = memory.size(type), access.align or memory.layout.align_of(type)

    def load(address: int | None) -> Any:
        return memory.decode(memory.read(address, size, align), type)

    def store(value: Any, address: int | None) -> None:
        memory.write(address, memory.encode(value, type), align)

    def update(address: int | None, value: Any) -> Any:
        old = load(address)
        store(value if swaps else combine(old, value), address)
        return old

    if isinstance(access, ir.Load | ir.Store):
        return load if isinstance(access, ir.Load) else store
    if not isinstance(access, ir.AtomicRMW) or access.operation not in ("xchg", "add", "xor"):
        raise Unsupported(access.opcode)
    swaps = access.operation == "xchg"
    combine = spreading_poison(arithmetic.binary(access.operation, frozenset(), 8 * size))
    return update


def _dividing(operation: Step, type: ir.IntType) -> Step:
    def divide(dividend: int | None, divisor: int | None) -> Any:
        if not divisor:
            raise Undefined("a division by zero or poison")
        if dividend is None:
            operation(1 << type.bits - 1, divisor)  # Poison may be the one dividend that overflows.
            return None
        return operation(dividend, divisor)

    return divide


def _extract(aggregate: Any, indices: tuple[int, ...]) -> Any:
    for index in indices:
        aggregate = aggregate and aggregate[index]
    return aggregate


def _insert(aggregate: Any, indices: tuple[int, ...], value: Any) -> Any:
    if not indices:
        return value
    if aggregate is None:
        raise Unsupported("an insertion into a result that is wholly poison")
    index = indices[0]
    return (*aggregate[:index], _insert(aggregate[index], indices[1:], value), *aggregate[index + 1 :])


def _bits(type: ir.Type, memory: Memory) -> int:
    return memory.layout.bit_size(type) or 0
