"""Alias scopes for inlined code."""

from __future__ import annotations

from collections.abc import Mapping

from passmgr.ir import (
    VOID,
    Alloca,
    Argument,
    Builder,
    Call,
    CallBase,
    Function,
    Global,
    Instruction,
    Load,
    MDNode,
    MemoryAccess,
    Metadata,
    MetadataMap,
    MetadataValue,
    PointerType,
    Value,
)
from passmgr_ipo.attributes.effects import NO_ACCESS, underlying_objects
from passmgr_ipo.attributes.pointers import Fate, fate_of

_KINDS = ("alias.scope", "noalias")
_DECLARATION = "experimental.noalias.scope.decl"


def renew_scopes(call: CallBase, copies: Mapping[Instruction, Instruction]) -> None:
    """The callee's scopes hold within one call of it, declared or not, so each copy needs scopes of its own.

    What the call says of the caller's scopes is true of each access in the copy.
    """
    metadata = call.function.module.metadata
    renewed = MetadataMap(metadata, _in_place_of_named, lambda node: True)
    inherited = {kind: listed.operands for kind in _KINDS if (listed := call.attachment(kind))}
    for instruction in copies.values():
        for kind in _KINDS:
            if text := instruction.get_metadata(kind):
                instruction.set_metadata(kind, renewed.map_text(text))
        if type(instruction) is Call and instruction.intrinsic == _DECLARATION:
            declared = instruction.operands[0]
            if isinstance(declared, MetadataValue):
                instruction.set_operand(0, renewed(metadata.node(declared.text)).as_value())
        elif inherited and (instruction.may_read or instruction.may_write):
            for kind, scopes in inherited.items():
                _extend(instruction, kind, [each for each in scopes if isinstance(each, MDNode)], metadata)


def scope_noalias_parameters(call: CallBase, callee: Function, copies: Mapping[Instruction, Instruction]) -> None:
    """Keep what `noalias` parameters promise: a scope for each holds the accesses that are based on it."""
    parameters = [each for each in callee.arguments if each.is_used and each.attributes.has("noalias")]
    if not parameters:
        return
    metadata = callee.module.metadata
    domain = metadata.make_identifier(callee.name)
    scopes: dict[Value, MDNode] = {each: metadata.make_identifier(domain) for each in parameters}
    escaping = {each for each in parameters if Fate.ESCAPED in fate_of(each)[0]}
    for scope in scopes.values():
        Builder.before(call).intrinsic(f"llvm.{_DECLARATION}", VOID, metadata.make_tuple(scope).as_value())
    for old, new in copies.items():
        bases = _bases_of(old)
        if bases is None:
            continue
        # A pointer that was loaded may be based on a parameter whose address has got out.
        is_open = any(isinstance(each, Load) for each in bases) or not _keeps_to_arguments(old)
        apart = [scopes[each] for each in parameters if each not in bases and not (is_open and each in escaping)]
        _extend(new, "noalias", apart, metadata)
        if not is_open and all(each in scopes for each in bases):
            _extend(new, "alias.scope", [scopes[each] for each in bases], metadata)


def _in_place_of_named(node: MDNode) -> MDNode | None:
    """A string may stand for a scope's identity. LLVM would take a plain copy of such a scope for the same one."""
    match node.operands:
        case (str(name), MDNode() as domain, *_):
            return node.metadata.make_identifier(domain, name)
    return None


def _bases_of(access: Instruction) -> list[Value] | None:
    """What the pointers of an access are based on; None if it is no access, or if that is not known."""
    if isinstance(access, MemoryAccess):
        pointers = [access.pointer]
    elif isinstance(access, CallBase) and (access.may_read or access.may_write) and access.intrinsic != _DECLARATION:
        pointers = [each for each in access.operands[:-1] if isinstance(each.type.scalar, PointerType)]
    else:
        return None
    bases = list(dict.fromkeys(base for pointer in pointers for base in underlying_objects(pointer)))
    return (
        bases if all(isinstance(each, Argument | Alloca | Global | Load) or _is_new(each) for each in bases) else None
    )


def _is_new(value: Value) -> bool:
    """The result of any other call may be one of its arguments."""
    return isinstance(value, CallBase) and value.return_attribute("noalias") is not None


def _keeps_to_arguments(access: Instruction) -> bool:
    return not isinstance(access, CallBase) or access.memory.other == access.memory.inaccessible == NO_ACCESS


def _extend(instruction: Instruction, kind: str, scopes: list[MDNode], metadata: Metadata) -> None:
    if scopes:
        present = instruction.attachment(kind)
        instruction.set_metadata(kind, metadata.make_tuple(*(present.operands if present else ()), *scopes))
