"""The fields that LLVM 22 reads in each kind of debug-info node, so that a pass writes no other."""

from __future__ import annotations

from collections.abc import Mapping

from passmgr.errors import IRError

# A star marks a field that must be there.
_FIELDS = {
    "DIAssignID": "",
    "DIBasicType": "tag name size align dataSize encoding num_extra_inhabitants flags",
    "DICommonBlock": "scope* declaration name file line",
    "DICompileUnit": "file* language sourceLanguageName sourceLanguageVersion producer isOptimized flags runtimeVersion"
    " splitDebugFilename emissionKind enums retainedTypes globals imports macros dwoId splitDebugInlining"
    " debugInfoForProfiling nameTableKind rangesBaseAddress sysroot sdk",
    "DICompositeType": "tag* name file line scope baseType size align offset flags elements runtimeLang enumKind"
    " vtableHolder templateParams identifier discriminator dataLocation associated allocated rank annotations"
    " num_extra_inhabitants specification bitStride",
    "DIDerivedType": "tag* name file line scope baseType size align offset flags extraData dwarfAddressSpace"
    " annotations ptrAuthKey ptrAuthIsAddressDiscriminated ptrAuthExtraDiscriminator ptrAuthIsaPointer"
    " ptrAuthAuthenticatesNullValues",
    "DIEnumerator": "name* value* isUnsigned",
    "DIExpression": "",
    "DIFile": "filename* directory* checksumkind checksum source",
    "DIFixedPointType": "tag name size align encoding flags kind factor numerator denominator",
    "DIGenericSubrange": "count lowerBound upperBound stride",
    "DIGlobalVariable": "name scope linkageName file line type isLocal isDefinition templateParams declaration align"
    " annotations",
    "DIGlobalVariableExpression": "var* expr*",
    "DIImportedEntity": "tag* scope* entity file line name elements",
    "DILabel": "scope* name* file* line* column isArtificial coroSuspendIdx",
    "DILexicalBlock": "scope* file line column",
    "DILexicalBlockFile": "scope* file discriminator*",
    "DILocalVariable": "scope* name arg file line type flags align annotations",
    "DILocation": "line column scope* inlinedAt isImplicitCode atomGroup atomRank",
    "DIMacro": "type* line name* value",
    "DIMacroFile": "type line file* nodes",
    "DIModule": "scope name* configMacros includePath apinotes file line isDecl",
    "DINamespace": "scope name exportSymbols",
    "DIObjCProperty": "name file line setter getter attributes type",
    "DIStringType": "tag name stringLength stringLengthExpression stringLocationExpression size align encoding",
    "DISubprogram": "scope name linkageName file line type isLocal isDefinition scopeLine containingType virtuality"
    " virtualIndex thisAdjustment flags spFlags isOptimized unit templateParams declaration retainedNodes thrownTypes"
    " annotations targetFuncName keyInstructions",
    "DISubrange": "count lowerBound upperBound stride",
    "DISubrangeType": "name file line scope baseType size align flags lowerBound upperBound stride bias",
    "DISubroutineType": "flags cc types*",
    "DITemplateTypeParameter": "name type defaulted",
    "DITemplateValueParameter": "tag name type defaulted value",
    "GenericDINode": "tag* header operands",
}
# These must be there too, but may be null.
_NULLABLE = {
    "DIDerivedType": "baseType",
    "DIModule": "scope",
    "DINamespace": "scope",
    "DITemplateTypeParameter": "type",
    "DITemplateValueParameter": "value",
}

NUMBER, FLAG, STRING, KEYWORD, NODE = "an int", "a bool", "a str", "an MDKeyword", "a node"
CONSTANT, TUPLE = "a constant", "a tuple"
# What a field takes, if not a node.
_TAKES: dict[str, tuple[str, ...]] = {
    name: sorts
    for sorts, names in {
        (NUMBER,): "line column scopeLine arg align dataSize num_extra_inhabitants runtimeVersion dwoId virtualIndex"
        " thisAdjustment dwarfAddressSpace ptrAuthKey ptrAuthExtraDiscriminator sourceLanguageVersion factor numerator"
        " denominator coroSuspendIdx atomGroup atomRank attributes DIEnumerator.value DILexicalBlockFile.discriminator",
        (FLAG,): "isOptimized splitDebugInlining debugInfoForProfiling rangesBaseAddress isUnsigned isLocal"
        " isDefinition isArtificial isImplicitCode isDecl exportSymbols keyInstructions defaulted"
        " ptrAuthIsAddressDiscriminated ptrAuthIsaPointer ptrAuthAuthenticatesNullValues",
        (STRING,): "name linkageName filename directory checksum source producer splitDebugFilename sysroot sdk header"
        " identifier configMacros includePath apinotes setter getter targetFuncName DICompileUnit.flags DIMacro.value",
        (KEYWORD, NUMBER): "tag encoding flags spFlags language sourceLanguageName runtimeLang enumKind emissionKind"
        " nameTableKind virtuality cc kind DIMacro.type DIMacroFile.type",
        (KEYWORD,): "checksumkind",
        (NUMBER, NODE, CONSTANT): "size offset count lowerBound upperBound stride bias rank",
        (NODE, CONSTANT): "bitStride",
        (NODE, STRING, CONSTANT): "extraData DITemplateValueParameter.value",
        (TUPLE,): "operands",
    }.items()
    for name in names.split()
}
_SIGNED = "count lowerBound upperBound stride bias rank value thisAdjustment factor numerator denominator"
_NAMES = {kind: tuple(listed.replace("*", "").split()) for kind, listed in _FIELDS.items()}


def sorts_taken(kind: str, name: str) -> tuple[str, ...]:
    """The sorts of value that a field takes. It is an error if the kind of node has no such field."""
    if name not in _NAMES.get(kind, (name,)):
        raise IRError(f"a {kind} has no field '{name}'; it has {', '.join(_NAMES[kind]) or 'none'}")
    return _TAKES.get(f"{kind}.{name}") or _TAKES.get(name, (NODE,))


def is_signed(name: str) -> bool:
    """Whether a number in this field may be negative."""
    return name in _SIGNED.split()


def spell_node(kind: str, fields: Mapping[str, str], distinct: bool) -> str:
    """The text of a node, from that of each field. A field with no text is left out."""
    if kind not in _FIELDS:
        raise IRError(f"'{kind}' is not a kind of debug-info node")
    stated = {name: text for name, text in fields.items() if text}
    for name in _FIELDS[kind].split():
        if name[-1] == "*" and name[:-1] not in stated:
            raise IRError(f"a {kind} needs the field '{name[:-1]}'")
    if kind in _NULLABLE:
        stated.setdefault(_NULLABLE[kind], "null")
    is_definition = kind == "DISubprogram" and "DISPFlagDefinition" in stated.get("spFlags", "")
    if not distinct and (is_definition or kind in ("DIAssignID", "DICompileUnit")):
        raise IRError(f"such a {kind} must be distinct")
    return f"{'distinct ' * distinct}!{kind}({', '.join([f'{name}: {text}' for name, text in stated.items()])})"
