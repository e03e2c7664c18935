"""LLVM text for each kind of instruction, from its opcode to just before its metadata."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from passmgr.ir.basics.types import METADATA, PointerType
from passmgr.ir.basics.values import Value
from passmgr.ir.functions.names import Names
from passmgr.ir.instructions.calls import CallBase, CallBr, Invoke
from passmgr.ir.instructions.debug import DebugRecord
from passmgr.ir.instructions.exceptions import CatchPad, CatchRet, CatchSwitch, CleanupPad, CleanupRet, LandingPad
from passmgr.ir.instructions.instruction import Details, Instruction
from passmgr.ir.instructions.memory import Alloca, AtomicRMW, CmpXchg, Fence, GetElementPtr, Load, Store, VAArg
from passmgr.ir.instructions.operations import BinaryOp, Cast, Compare
from passmgr.ir.instructions.phi import Phi
from passmgr.ir.instructions.terminators import Br, CondBr, IndirectBr, Ret, Switch, Unreachable

_FLAG_ORDER = (
    "weak volatile inalloca swifterror inbounds nusw nuw nsw exact disjoint nneg samesign "
    "fast reassoc nnan ninf nsz arcp contract afn"
)


@cache
def _flags(flags: frozenset[str]) -> str:
    order = _FLAG_ORDER.split()
    return "".join(f" {flag}" for flag in [*(f for f in order if f in flags), *sorted(flags.difference(order))])


def _typed(values: Iterable[Value], names: Names) -> str:
    return ", ".join([f"{value.type.text} {names[value]}" for value in values])


def _atomic_tail(details: Details) -> str:
    align = "" if details.align is None else f", align {details.align}"
    if details.ordering is None:
        return align
    scope = f" syncscope({details.syncscope})" if details.syncscope else ""
    failure = f" {details.failure_ordering}" if details.failure_ordering else ""
    return f"{scope} {details.ordering}{failure}{align}"


def _plain(it: Instruction, names: Names) -> str:
    indices = "".join([f", {index}" for index in it.details.indices])
    return f"{it.opcode}{_flags(it.details.flags)} {_typed(it.operands, names)}{indices}"


def _binary(it: BinaryOp, names: Names) -> str:
    lhs, rhs = it.operands
    return f"{it.opcode}{_flags(it.details.flags)} {lhs.type.text} {names[lhs]}, {names[rhs]}"


def _compare(it: Compare, names: Names) -> str:
    lhs, rhs = it.operands
    return f"{it.opcode}{_flags(it.details.flags)} {it.details.predicate} {lhs.type.text} {names[lhs]}, {names[rhs]}"


def _cast(it: Cast, names: Names) -> str:
    value = it.operands[0]
    return f"{it.opcode}{_flags(it.details.flags)} {value.type.text} {names[value]} to {it.type.text}"


def _alloca(it: Alloca, names: Names) -> str:
    count = f", {_typed(it.operands, names)}" if it.operands else ""
    space = it.type.address_space if isinstance(it.type, PointerType) else 0
    tail = _atomic_tail(it.details) + (f", addrspace({space})" if space else "")
    return f"alloca{_flags(it.details.flags)} {it.allocated_type.text}{count}{tail}"


def _gep(it: GetElementPtr, names: Names) -> str:
    return f"getelementptr{_flags(it.details.flags)} {it.source_type.text}, {_typed(it.operands, names)}"


def _load(it: Load, names: Names) -> str:
    details, pointer = it.details, it.operands[0]
    if details.align and not details.flags and not details.ordering:
        return f"load {it.type.text}, {pointer.type.text} {names[pointer]}, align {details.align}"
    head = f"load{' atomic' if details.ordering else ''}{_flags(details.flags)}"
    return f"{head} {it.type.text}, {pointer.type.text} {names[pointer]}{_atomic_tail(details)}"


def _store(it: Store, names: Names) -> str:
    details, (value, pointer) = it.details, it.operands
    operands = f"{value.type.text} {names[value]}, {pointer.type.text} {names[pointer]}"
    if details.align and not details.flags and not details.ordering:
        return f"store {operands}, align {details.align}"
    return f"store{' atomic' if details.ordering else ''}{_flags(details.flags)} {operands}{_atomic_tail(details)}"


def _atomic(it: Instruction, names: Names) -> str:
    details = it.details
    words = (it.opcode + _flags(details.flags), details.predicate, _typed(it.operands, names))
    return " ".join(filter(None, words)) + _atomic_tail(details)


def _phi(it: Phi, names: Names) -> str:
    edges = {} if it.is_erased else it.block._preds
    if it._spelling and it._is_spelled_as_read():
        entries = [f"[ {names[it.value_from(block)]}, {names[block]} ]" for block in it._spelling]
    else:
        entries = []
        for value, block in zip(it.operands, it._blocks, strict=True):
            entries += [f"[ {names[value]}, {names[block]} ]"] * edges.get(block, 1)
    return f"phi{_flags(it.details.flags)} {it.type.text} {', '.join(entries)}"


def _call(it: CallBase, names: Names) -> str:
    details, callee = it.details, it.operands[-1]
    type: Any = details.element_type
    text = f"{details.tail} {it.opcode}" if details.tail else it.opcode
    if details.flags:
        text += _flags(details.flags)
    if details.convention:
        text += " " + details.convention
    if details.return_attributes.text:
        text += " " + details.return_attributes.text
    if details.address_space is not None:
        text += f" addrspace({details.address_space})"
    arguments = [
        f"{value.type.text} {attributes.text} {names[value]}"
        if attributes.text
        else f"{value.type.text} {names[value]}"
        for value, attributes in zip(it.operands, details.argument_attributes, strict=False)
    ]
    if METADATA in type.parameters:  # A value passed as metadata is an ordinary operand.
        for index, (parameter, value) in enumerate(zip(type.parameters, it.arguments, strict=False)):
            if parameter is METADATA and value.type is not METADATA:
                arguments[index] = "metadata " + arguments[index]
    if details.tail == "musttail" and not it.is_erased and it.function.function_type.variadic:
        arguments.append("...")
    text += f" {(type if type.variadic else type.result).text} {names[callee]}({', '.join(arguments)})"
    if details.attributes.text:
        text += " " + details.attributes.text
    if details.bundles:
        bundles = [f'"{tag}"({_typed(operands, names)})' for tag, operands in it.bundles]
        text += f" [ {', '.join(bundles)} ]"
    return text


def _invoke(it: Invoke, names: Names) -> str:
    return f"{_call(it, names)}\n          to label {names[it.targets[0]]} unwind label {names[it.targets[1]]}"


def _callbr(it: CallBr, names: Names) -> str:
    return f"{_call(it, names)}\n          to label {names[it.targets[0]]} [{_typed(it.targets[1:], names)}]"


def _cond_br(it: CondBr, names: Names) -> str:
    condition, (if_true, if_false) = it.operands[0], it.targets
    return f"br {condition.type.text} {names[condition]}, label {names[if_true]}, label {names[if_false]}"


def _switch(it: Switch, names: Names) -> str:
    cases = "".join([f"    {label.type.text} {names[label]}, label {names[target]}\n" for label, target in it.cases])
    return f"switch {_typed((it.value, it.default), names)} [\n{cases}  ]"


def _landingpad(it: LandingPad, names: Names) -> str:
    clauses = [f"{kind} {_typed((value,), names)}" for kind, value in zip(it.details.clauses, it.operands, strict=True)]
    return "\n          ".join([f"landingpad {it.type.text}", *sorted(it.details.flags), *clauses])


def _funclet_pad(it: Instruction, names: Names) -> str:
    return f"{it.opcode} within {names[it.operands[0]]} [{_typed(it.operands[1:], names)}]"


def _catchswitch(it: CatchSwitch, names: Names) -> str:
    unwind = f"label {names[it.unwind]}" if it.unwind else "to caller"
    return f"catchswitch within {names[it.operands[0]]} [{_typed(it.handlers, names)}] unwind {unwind}"


def _cleanupret(it: CleanupRet, names: Names) -> str:
    return f"cleanupret from {names[it.operands[0]]} unwind {_typed(it.targets, names) or 'to caller'}"


Formatter = Callable[[Any, Names], str]


class _Formatters(dict[type, Formatter]):
    """Finds a class's formatter through its bases, once."""

    def __missing__(self, cls: type) -> Formatter:
        found = self[cls] = next(self[base] for base in cls.__mro__[1:] if base in self)
        return found


FORMATTERS = _Formatters(
    {
        Instruction: _plain,
        BinaryOp: _binary,
        Compare: _compare,
        Cast: _cast,
        Alloca: _alloca,
        GetElementPtr: _gep,
        Load: _load,
        Store: _store,
        AtomicRMW: _atomic,
        CmpXchg: _atomic,
        Fence: _atomic,
        VAArg: lambda it, names: f"va_arg {_typed(it.operands, names)}, {it.type.text}",
        Phi: _phi,
        CallBase: _call,
        Invoke: _invoke,
        CallBr: _callbr,
        Ret: lambda it, names: f"ret {_typed(it.operands, names) or 'void'}",
        Br: lambda it, names: f"br label {names[it.targets[0]]}",
        CondBr: _cond_br,
        Switch: _switch,
        IndirectBr: lambda it, names: f"indirectbr {_typed(it.operands, names)}, [{_typed(it.targets, names)}]",
        Unreachable: lambda it, names: "unreachable",
        LandingPad: _landingpad,
        CatchPad: _funclet_pad,
        CleanupPad: _funclet_pad,
        CatchSwitch: _catchswitch,
        CatchRet: lambda it, names: f"catchret from {names[it.operands[0]]} to label {names[it.targets[0]]}",
        CleanupRet: _cleanupret,
    }
)


def format_record(record: DebugRecord, names: Names, as_call: bool) -> str:
    """A debug record on its own line, or the `llvm.dbg.*` call that stands for it."""
    if record.kind == "label":
        fields = [record.variable]
    else:
        place = f"!DIArgList({_typed(record.values, names)})" if record.is_list else _place(record.values[0], names)
        fields = [place, record.variable, record.expression]
        if record.assignment is not None and record.address is not None:
            fields += [record.assignment[0], _place(record.address, names), record.assignment[1]]
    if as_call:
        location = f", !dbg {record.location}" if record.location else ""
        return f"  call void @llvm.dbg.{record.kind}(metadata {', metadata '.join(fields)}){location}"
    return f"    #dbg_{record.kind}({', '.join(fields)}, {record.location})"


def _place(value: Value, names: Names) -> str:
    return names[value] if value.type is METADATA else f"{value.type.text} {names[value]}"
