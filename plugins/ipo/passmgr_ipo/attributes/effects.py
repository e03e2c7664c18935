"""What functions do to memory, and the `memory(...)` attribute that says so."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.ir import (
    Access,
    Alloca,
    Argument,
    Attributes,
    CallBase,
    ConstantExpr,
    Function,
    GetElementPtr,
    Global,
    GlobalVariable,
    Instruction,
    MemoryAccess,
    MemoryEffects,
    Phi,
    PointerType,
    Select,
    Value,
)

NO_ACCESS, READ, WRITE, READ_WRITE = Access(False, False), Access(True, False), Access(False, True), Access(True, True)
NO_EFFECTS = MemoryEffects(NO_ACCESS, NO_ACCESS, NO_ACCESS)
ANY_EFFECTS = MemoryEffects(READ_WRITE, READ_WRITE, READ_WRITE)
_WORDS = {NO_ACCESS: "none", READ: "read", WRITE: "write", READ_WRITE: "readwrite"}
_SPELLINGS = ("memory", "readnone", "readonly", "writeonly", "argmemonly", "inaccessiblememonly")
_ONLY_MARKERS = ("assume", "experimental.noalias.scope.decl", "lifetime.start", "lifetime.end")
_MOST_STEPS = 16


def effects_of(functions: Sequence[Function]) -> MemoryEffects:
    """What a call of any of some functions may do. Their calls of one another add nothing of their own."""
    members, effects = set(functions), NO_EFFECTS
    passed_on: list[Value] = []
    for function in functions:
        if any(each.has("inalloca") or each.has("preallocated") for each in function.parameter_attributes):
            return ANY_EFFECTS
        for instruction in function.instructions():
            if isinstance(instruction, CallBase):
                if instruction.tail == "musttail" and function.function_type.variadic:
                    return ANY_EFFECTS  # It passes on arguments that it does not name.
                if instruction.called_function in members and not instruction.details.bundles:
                    for index, argument in _pointer_arguments(instruction):
                        passed_on.append(argument)
                        if instruction.argument_attribute(index, "byval") is not None:
                            effects = _with_access(effects, argument, READ)
                elif instruction.intrinsic not in _ONLY_MARKERS:
                    effects = _with_call(effects, instruction)
            elif isinstance(instruction, MemoryAccess) and not synchronizes(instruction):
                effects = _with_access(
                    effects, instruction.pointer, Access(instruction.may_read, instruction.may_write)
                )
            elif instruction.may_read or instruction.may_write:
                return ANY_EFFECTS
            if effects == ANY_EFFECTS:
                return effects
    for pointer in passed_on:
        effects = _with_access(effects, pointer, effects.arguments)
    return effects


def synchronizes(instruction: Instruction) -> bool:
    """Whether an instruction that is no call may tell another thread something."""
    return "volatile" in instruction.flags or instruction.details.ordering not in (None, "unordered")


def with_effects(attributes: Attributes, effects: MemoryEffects) -> Attributes:
    """The attributes, with these effects in place of any that they state."""
    if effects == attributes.memory:
        return attributes
    attributes = attributes.without(*_SPELLINGS, "inaccessiblemem_or_argmemonly")
    if effects == ANY_EFFECTS:
        return attributes
    places = {"argmem": effects.arguments, "inaccessiblemem": effects.inaccessible}
    parts = [f"{place}: {_WORDS[access]}" for place, access in places.items() if access != effects.other]
    if effects.other != NO_ACCESS or not parts:
        parts.insert(0, _WORDS[effects.other])
    return attributes.adding(f"memory({', '.join(parts)})")


def blur_argument_memory(function: Function) -> None:
    """Stop telling argument memory from other memory, before an edit that turns accesses of one into the other."""
    calls = [user for user in function.users if isinstance(user, CallBase) and user.callee is function]
    holders: list[Function | CallBase] = [function, *calls]
    for holder in holders:
        effects = holder.attributes.memory
        either = effects.arguments.join(effects.other)
        holder.attributes = with_effects(holder.attributes, effects._replace(arguments=either, other=either))


def underlying_objects(pointer: Value) -> list[Value]:
    """What a pointer is computed from. If that is too far to follow, a step on the way stands for it."""
    found, seen, pending = [], {pointer}, [pointer]
    while pending:
        value = pending.pop()
        if len(seen) > _MOST_STEPS or not isinstance(value, GetElementPtr | Phi | Select):
            found.append(value)
            continue
        sources = value.operands[:1] if type(value) is GetElementPtr else value.operands[type(value) is Select :]
        pending += [each for each in dict.fromkeys(sources) if each not in seen]
        seen.update(sources)
    return found


def _pointer_arguments(call: CallBase) -> list[tuple[int, Value]]:
    return [(index, each) for index, each in enumerate(call.arguments) if isinstance(each.type.scalar, PointerType)]


def _with_call(effects: MemoryEffects, call: CallBase) -> MemoryEffects:
    theirs = call.memory
    # Other memory includes whatever an argument of ours points to, if its address has got out.
    effects = MemoryEffects(*map(Access.join, effects, theirs._replace(arguments=theirs.other)))
    for index, argument in _pointer_arguments(call):
        effects = _with_access(effects, argument, call.argument_access(index))
    return effects


def _with_access(effects: MemoryEffects, pointer: Value, access: Access) -> MemoryEffects:
    if effects.arguments.meet(effects.other).meet(access) == access:
        return effects
    for base in underlying_objects(pointer):
        while isinstance(base, ConstantExpr) and base.opcode == "getelementptr":
            base = base.operands[0]
        if isinstance(base, Alloca) or (isinstance(base, GlobalVariable) and base.is_constant and not access.writes):
            continue
        if not isinstance(base, Global):
            effects = effects._replace(arguments=effects.arguments.join(access))
        if not isinstance(base, Argument):
            effects = effects._replace(other=effects.other.join(access))
    return effects
