"""Pass the values that a function loads through a pointer, in place of the pointer.

    define internal i32 @twice(ptr %p) {        ; becomes @twice(i32 %p.0), and each caller does the load
      %v = load i32, ptr %p

The loads move to before the call. So nothing may write that memory between the call and a load, and each load must
either be sure to run or be sure not to trap.
"""

from __future__ import annotations

from typing import NamedTuple

import passmgr
from passmgr.analyses import CallGraph, constant_step, strip_offsets
from passmgr.ir import (
    Alloca,
    Argument,
    Block,
    Builder,
    CallBase,
    FloatType,
    Function,
    GetElementPtr,
    GlobalVariable,
    Instruction,
    IntType,
    Load,
    Local,
    Module,
    PointerType,
    Poison,
    Store,
    Type,
    Value,
)
from passmgr.ir.semantics import allows_extra_reads
from passmgr.transforms import change_signature, erase_dead, signature_obstacle
from passmgr_ipo.attributes.effects import blur_argument_memory, underlying_objects
from passmgr_ipo.linkage import has_only_known_calls

_OF_THE_TARGET = ('"target-cpu"', '"target-features"', '"use-soft-float"')


class _Part(NamedTuple):
    """One value that is loaded through a parameter."""

    parameter: int
    offset: int
    type: Type
    align: int | None
    loads: list[Load]


class ArgPromotion(passmgr.ModulePass):
    """Pass small values that a local function only reads by value."""

    name = "argpromotion"
    adds_effects = False
    requires = (CallGraph,)

    class Options(passmgr.Options):
        max_elements: int = passmgr.option(2, "The most values to pass in place of one pointer", ge=1)

    def run(self, module: Module, analyses: passmgr.Analyses) -> None:
        """Callees come first, so a load can rise through several calls."""
        for function in [each for part in analyses[CallGraph].components for each in part]:
            if has_only_known_calls(function) and not function.function_type.variadic:
                promoted = self._choose(function)
                if promoted and not signature_obstacle(function):
                    self.count("parameters promoted", len(promoted))
                    _promote(function, promoted)

    def _choose(self, function: Function) -> dict[Argument, list[_Part]]:
        chosen: dict[Argument, list[_Part]] = {}
        start: _Start | None = None
        for parameter in function.arguments:
            loads = _loads_through(parameter)
            if loads and len(loads) <= self.options.max_elements:
                start = start or _Start(function)
                parts = [start.part(parameter, *key, listed) for key, listed in loads.items()]
                if all(parts):
                    chosen[parameter] = list(filter(None, parts))
        return chosen


class _Start:
    """The loads of a function that see memory as it was at the call, and those that are sure to run."""

    def __init__(self, function: Function) -> None:
        self._calls = function.module.users_of(function)
        self._certain: set[Instruction] = set()
        for instruction in function.entry.instructions:
            self._certain.add(instruction)
            if not instruction.always_continues:
                break
        self._stale: set[Instruction] = set()
        pending: list[Block] = []
        for block in function.blocks:
            first = next((index for index, each in enumerate(block.instructions) if _may_clobber(each)), None)
            if first is not None:
                self._stale.update(block.instructions[first:])
                pending += block.successors
        seen: set[Block] = set()
        while pending:
            if (block := pending.pop()) not in seen:
                seen.add(block)
                self._stale.update(block.instructions)
                pending += block.successors

    def part(self, parameter: Argument, offset: int, type: Type, loads: list[Load]) -> _Part | None:
        """The value that some loads read, if the callers can load it instead."""
        attributes, function = parameter.attributes, parameter.function
        if not (attributes.has("byval") or attributes.has("noalias") or self._stale.isdisjoint(loads)):
            return None
        if not all(_can_load_for(call.function, function, type) for call in self._calls):
            return None
        if certain := next((load for load in loads if load in self._certain), None):
            # A copy for `byval` may be better aligned than the original.
            return _Part(parameter.index, offset, type, 1 if attributes.has("byval") else certain.align, loads)
        size = function.module.layout.store_size(type)
        if size is None or offset < 0 or not all(allows_extra_reads(call.function) for call in self._calls):
            return None
        if all(
            _readable_bytes(call, parameter.index) >= offset + size
            for call in self._calls
            if isinstance(call, CallBase)
        ):
            return _Part(parameter.index, offset, type, 1, loads)
        return None


def _can_load_for(caller: Function, callee: Function, type: Type) -> bool:
    """Whether a load means the same in the caller, and the two pass its value in the same registers."""
    ours, theirs = caller.attributes, callee.attributes
    if ours.has("optnone") or (theirs.has("null_pointer_is_valid") and not ours.has("null_pointer_is_valid")):
        return False
    if allows_extra_reads(caller) != allows_extra_reads(callee):  # Only one of them is under a sanitizer.
        return False
    return not isinstance(type, FloatType) or all(ours.get(name) == theirs.get(name) for name in _OF_THE_TARGET)


def _loads_through(parameter: Argument) -> dict[tuple[int, Type], list[Load]] | None:
    """The loads at each offset, if they are all that the parameter is used for."""
    if type(parameter.type) is not PointerType or any(map(parameter.attributes.has, ("swifterror", "nest"))):
        return None
    layout = parameter.function.module.layout
    loads: dict[tuple[int, Type], list[Load]] = {}
    pending: list[tuple[Local, int]] = [(parameter, 0)]
    while pending:
        pointer, offset = pending.pop()
        for user in pointer.users:
            if type(user) is Load and user.is_simple and isinstance(user.type, IntType | FloatType | PointerType):
                loads.setdefault((offset, user.type), []).append(user)
            elif type(user) is GetElementPtr and (step := constant_step(user, layout)) is not None:
                pending.append((user, offset + step))
            else:
                return None
    return dict(sorted(loads.items(), key=lambda item: (item[0][0], item[0][1].text)))


def _may_clobber(instruction: Instruction) -> bool:
    if type(instruction) is Store and instruction.is_simple:
        return not all(type(base) is Alloca for base in underlying_objects(instruction.pointer))
    return instruction.may_write and not (isinstance(instruction, CallBase) and instruction.lifetime_pointer)


def _readable_bytes(call: CallBase, index: int) -> int:
    module = call.function.module
    base, offset = strip_offsets(call.arguments[index], module.layout)
    whole: Type | None = None
    if (copied := call.argument_attribute(index, "byval")) is not None:
        whole, offset = module.parse_type(copied), 0
    elif isinstance(base, Alloca) and base.count == 1:
        whole = base.allocated_type
    elif isinstance(base, GlobalVariable) and not base.is_declaration and not base.is_interposable:
        whole = base.value_type
    size = module.layout.alloc_size(whole) if whole and offset >= 0 else None
    return max((size or 0) - offset if size else 0, int(call.argument_attribute(index, "dereferenceable") or 0))


def _promote(function: Function, promoted: dict[Argument, list[_Part]]) -> None:
    parts = [part for listed in promoted.values() for part in listed]
    if any(type(part.type) is PointerType for part in parts):
        blur_argument_memory(function)
    parameters: list[Argument | Type] = []
    for parameter in function.arguments:
        parameters += [part.type for part in promoted[parameter]] if parameter in promoted else [parameter]
    names = [promoted_from.name for promoted_from, listed in promoted.items() for _ in listed]
    for parameter in promoted:
        parameter.replace_uses(Poison(parameter.type))

    def supply(call: CallBase, builder: Builder) -> list[Value]:
        return [
            builder.load(each.type, builder.offset(call.arguments[each.parameter], each.offset), each.align)
            for each in parts
        ]

    new = change_signature(function, parameters, supply=supply)
    fresh = [argument for argument, old in zip(new.arguments, parameters, strict=True) if isinstance(old, Type)]
    for argument, part, name in zip(fresh, parts, names, strict=True):
        argument.name = name and f"{name}.{part.offset}"
        for load in part.loads:
            load.replace_uses(argument)
        erase_dead(part.loads)
