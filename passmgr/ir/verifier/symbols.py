"""The rules of all that lies outside function bodies: linkage, comdats, initialisers, aliases and LLVM's own lists."""

from __future__ import annotations

from passmgr.ir.basics.constants import (
    Constant,
    ConstantAggregate,
    ConstantExpr,
    ConstantInt,
    Null,
    globals_in,
    is_zero,
)
from passmgr.ir.basics.header import ALIAS_LINKAGES, DECLARATION_LINKAGES, FUNCTION_LINKAGES
from passmgr.ir.basics.types import I32, ArrayType, PointerType, StructType
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import Global, GlobalAlias, GlobalVariable
from passmgr.ir.metadata import DISubprogram, MDNode
from passmgr.ir.modules.module import Module
from passmgr.ir.verifier.attachments import check_ranges
from passmgr.ir.verifier.constants import check_constant
from passmgr.ir.verifier.findings import DEBUG_INFO, Excusable, Memo
from passmgr.ir.verifier.headers import check_header
from passmgr.ir.verifier.intrinsics import without_casts
from passmgr.ir.verifier.module_metadata import check_module_metadata
from passmgr.ir.verifier.types import foreign_to, is_scalable, is_sized

_USED = ("llvm.used", "llvm.compiler.used")
_STRUCTORS = ("llvm.global_ctors", "llvm.global_dtors")


def check_outside_bodies(module: Module, memo: Memo) -> None:
    owners: dict[MDNode, Global] = {}
    for symbol in module.globals:
        if message := _check_global(symbol, memo):
            memo.report(symbol, message)
        if (module.revision or memo.is_audit) and (message := _check_debug_info(symbol, owners)):
            memo.report(symbol, Excusable(message, DEBUG_INFO))
    if message := check_module_metadata(module.metadata):
        memo.report(None, message)


def _check_global(symbol: Global, memo: Memo) -> str | None:
    for constant in symbol._header.constants().values():
        if message := check_constant(constant, memo):
            return message
    if message := _check_linkage(symbol) or _check_attachments(symbol):
        return message
    if isinstance(symbol, Function):
        if symbol.is_declaration and symbol.personality is not None:
            return "a declaration cannot have a personality"
        return check_header(symbol, memo)
    if isinstance(symbol, GlobalAlias):
        return _check_ifunc(symbol) if symbol.is_ifunc else _check_alias(symbol, memo)
    assert isinstance(symbol, GlobalVariable)
    return _check_variable(symbol) or _check_list(symbol)


def _check_linkage(symbol: Global) -> str | None:
    linkage, comdat = symbol.linkage, symbol.comdat
    if symbol.is_declaration:
        if linkage not in DECLARATION_LINKAGES:
            return f"a declaration must be external or extern_weak, but this is {linkage}: define it, or remove it"
        if comdat is not None:
            return "a declaration cannot be in a comdat"
    elif linkage == "extern_weak":
        return "only a declaration can be extern_weak"
    elif symbol.dll_storage == "dllimport" and linkage != "available_externally":
        return "only a declaration can be dllimport"
    if not isinstance(symbol, GlobalVariable):
        is_function = isinstance(symbol, Function)
        if linkage not in (FUNCTION_LINKAGES if is_function else ALIAS_LINKAGES):
            return f"{'a function' if is_function else 'an alias'} cannot have {linkage} linkage"
    if linkage == "private" and _is_coff(symbol.module.triple):
        named = next((each for each in symbol.module.comdats if each.name == symbol.name and each.members), None)
        if named is not None:
            return "on Windows, the global that a comdat is named after cannot be private"
    return symbol._header.conflict()


def _is_coff(triple: str) -> bool:
    return "-windows" in triple and not triple.endswith(("elf", "macho"))


def _check_variable(variable: GlobalVariable) -> str | None:
    type, linkage = variable.value_type, variable.linkage
    if is_scalable(type):
        return "a global variable cannot hold a scalable type"
    if foreign := foreign_to(type, "global"):
        return f"a global variable cannot hold {foreign}"
    if linkage == "appending" and not isinstance(type, ArrayType):
        return "an appending variable must hold an array"
    if variable.is_declaration:
        return None
    if not is_sized(type):
        return f"type {type} has no size"
    if linkage == "common" and (variable.is_constant or not is_zero(variable.initializer or Null())):
        return "a common variable must start as zero, and cannot be constant"
    return None


def _check_list(variable: GlobalVariable) -> str | None:
    """`llvm.used` and the lists of constructors."""
    name, type = variable.name, variable.value_type
    if name not in _USED and name not in _STRUCTORS:
        return None
    if not variable.is_declaration and variable.linkage != "appending":
        return "this list must have appending linkage"
    if variable.module.revision and variable.module._uses.users(variable):
        return "nothing may use this list"
    if not isinstance(type, ArrayType):
        return None
    if name in _STRUCTORS:
        match type.element:
            case StructType((first, PointerType(), PointerType())) if first is I32:
                return None
        return "each entry of this list must be an i32, a function and a pointer"
    members = variable.initializer
    if not isinstance(type.element, PointerType):
        return "this list must hold pointers"
    if members is not None and not (isinstance(members, ConstantAggregate) and members.elements):
        return "this list must name its members one by one, and have at least one"
    for member in map(without_casts, members.parts if members else ()):
        if not isinstance(member, Global) or not member.name:
            return "each member of this list must be a global with a name"
    return None


def _check_alias(alias: GlobalAlias, memo: Memo) -> str | None:
    is_copy = alias.linkage == "available_externally"
    if is_copy and not (isinstance(alias.aliasee, Global) and alias.aliasee.linkage == alias.linkage):
        return "an available_externally alias must name an available_externally global"
    if not isinstance(alias.aliasee, Global) and not isinstance(alias.aliasee, ConstantExpr):
        return "an alias must name a global, or an expression on one"
    pending: list[Constant] = [alias.aliasee]
    seen = set()
    while pending:
        for named in globals_in(pending.pop(), Global):
            if named is alias:
                return "it is an alias of itself"
            if not is_copy and (named.is_declaration or named.linkage == "available_externally"):
                return f"an alias must name a definition, which {named.text} is not"
            if isinstance(named, GlobalAlias) and not named.is_ifunc and named not in seen:
                if named.is_interposable:
                    return f"an alias cannot name the alias {named.text}, which the linker may replace"
                seen.add(named)
                if ("alias", named) not in memo.passed:
                    pending.append(named.aliasee)
    memo.passed.update(("alias", each) for each in (alias, *seen) if not is_copy)
    return None


def _check_ifunc(ifunc: GlobalAlias) -> str | None:
    resolver, seen = without_casts(ifunc.aliasee), set()
    while isinstance(resolver, GlobalAlias) and not resolver.is_ifunc and resolver not in seen:
        seen.add(resolver)
        resolver = without_casts(resolver.aliasee)
    if not isinstance(resolver, Function) or resolver.is_declaration or resolver.linkage == "available_externally":
        return "the resolver of an ifunc must be a function that is defined in this module"
    return None if isinstance(resolver.function_type.result, PointerType) else "its resolver must return a pointer"


def _check_attachments(symbol: Global) -> str | None:
    if not symbol._header.attachments:
        return None
    if (node := symbol.attachment("associated")) is not None:
        match node.operands:
            case (Constant() as other,) if isinstance(other.type, PointerType) and without_casts(other) is not symbol:
                pass
            case _:
                return "!associated must hold one pointer, and not to the global itself"
    if (node := symbol.attachment("absolute_symbol")) is not None:
        first = (*node.operands, None)[0]
        if message := check_ranges(node, first.type if isinstance(first, Constant) else I32, "absolute_symbol"):
            return message
    return _check_function_attachments(symbol) if isinstance(symbol, Function) else None


def _check_function_attachments(function: Function) -> str | None:
    for kind in ("prof", "kcfi_type"):
        if len(function.attachments(kind)) > 1:
            return f"a function can have only one !{kind}"
    if (node := function.attachment("prof")) is not None:
        match node.operands:
            case _ if function.is_declaration:
                return "a declaration cannot have !prof"
            case ("function_entry_count" | "synthetic_function_entry_count", Constant(), *_) | ("unknown", str()):
                pass
            case _:
                return 'the !prof of a function must be "function_entry_count" and a number'
    if (node := function.attachment("kcfi_type")) is not None and not function.is_declaration:
        is_valid = (
            len(node.operands) == 1 and isinstance(node.operands[0], ConstantInt) and node.operands[0].type is I32
        )
        return None if is_valid else "!kcfi_type must hold one i32"
    return None


def _check_debug_info(symbol: Global, owners: dict[MDNode, Global]) -> str | None:
    nodes = symbol.attachments("dbg")
    if not nodes:
        return None
    if not isinstance(symbol, Function):
        is_valid = all(node.kind == "DIGlobalVariableExpression" for node in nodes)
        return None if is_valid else "the !dbg of a variable must be a DIGlobalVariableExpression"
    node = nodes[0]
    if len(nodes) > 1 or not isinstance(node, DISubprogram):
        return "the !dbg of a function must be one subprogram"
    if symbol.is_declaration:
        return "a declaration cannot have a distinct subprogram" if node.is_distinct else None
    if not node.is_distinct:
        return "the subprogram of a definition must be distinct"
    if owners.setdefault(node, symbol) is not symbol:
        return f"its subprogram is also that of {owners[node].text}"
    if node.unit is None or node.unit not in symbol.module.metadata.compile_units:
        return "the compile unit of its subprogram must be listed in !llvm.dbg.cu"
    return None
