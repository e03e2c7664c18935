"""Write passmgr/ir/intrinsic_tables/ from the headers of an installed LLVM.

    python scripts/intrinsic_tables.py /usr/lib/llvm-22/include

There is one JSON file for each target, and `common.json` for the rest. Each holds groups of intrinsics that have the
same attributes, with their names by signature, in the notation of passmgr/ir/verifier/signatures.py. A name that ends
in `.*` is overloaded: its declarations add suffixes for types. `range` and `align` are left out, since no rule needs
them to be sound.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path

_TABLES = Path(__file__).parent.parent / "passmgr/ir/intrinsic_tables"
_ACCESSES = {"NoModRef": "none", "Ref": "read", "Mod": "write", "ModRef": "readwrite"}
_PLACES = {
    "ArgMem": "argmem",
    "InaccessibleMem": "inaccessiblemem",
    "ErrnoMem": "errnomem",
    "TargetMem0": "target_mem0",
    "TargetMem1": "target_mem1",
}
_TYPES = {
    "Done": "void",
    "VARARG": "...",
    "PTR": "ptr",
    "TOKEN": "token",
    "METADATA": "metadata",
    "EMPTYSTRUCT": "{}",
    "F16": "half",
    "BF16": "bfloat",
    "F32": "float",
    "F64": "double",
    "F128": "fp128",
    "PPCF128": "ppc_fp128",
    "MMX": "<1 x i64>",
    "AMX": "x86_amx",
    "EXTERNREF": "ptr addrspace(10)",
    "FUNCREF": "ptr addrspace(20)",
    "AARCH64_SVCOUNT": 'target("aarch64.svcount")',
}
_KINDS = ("type", "integer", "float", "vector", "pointer")
_DERIVED = {"EXTEND_ARG": "wider", "TRUNC_ARG": "narrower", "VEC_ELEMENT": "element", "VEC_OF_BITCASTS_TO_INT": "bits"}


def main(include: Path) -> None:
    source = (include / "llvm/IR/IntrinsicImpl.inc").read_text()
    of_values = _attribute_sets(_between(source, "getIntrinsicArgAttributeSet(", "\n}"))
    of_functions = _attribute_sets(_between(source, "getIntrinsicFnAttributeSet(", "\n}"))
    uses, spans = (_pairs(_between(source, f"{name}[]", "\n};")) for name in ("ArgAttrIdTable", "AttributesInfoTable"))
    # Each byte of this table is a sum of shifts, and the intrinsics are numbered from 1.
    overloaded = _between(source, "OTable[]", "\n};").split(",")
    targets = re.findall(r'\{"(\w+)"', _between(source, "TargetInfos[]", "\n};"))
    rows = re.findall(r"(\d+) << 8 \| (\d+), // llvm\.(\S+)", _between(source, "IntrinsicsToAttributesMap[]", "\n};"))

    signatures = _signatures(source)
    files: dict[str, dict[tuple[int, int], dict[str, list[str]]]] = {}
    for number, (function, values, name) in enumerate(rows, 1):
        target = name.partition(".")[0]
        groups = files.setdefault(target if target in targets else "common", {})
        suffix = ".*" if f"<<{number % 8})" in overloaded[number // 8] else ""
        groups.setdefault((int(function), int(values)), {}).setdefault(signatures[number - 1], []).append(name + suffix)

    for file, groups in files.items():
        lines = []
        for (function, values), names in groups.items():
            start, count = spans[values]
            listed = {position: of_values[index] for position, index in uses[start : start + count]}
            result, *parameters = (listed.get(position, []) for position in range(max(listed, default=0) + 1))
            group = {"function": of_functions.get(function, []), "result": result, "parameters": parameters}
            by_signature = {signature: " ".join(each) for signature, each in names.items()}
            lines.append(json.dumps(group | {"names": by_signature}))
        (_TABLES / f"{file}.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


def _signatures(source: str) -> list[str]:
    """The signature of each intrinsic. LLVM packs a short one into nibbles, and a long one into a second table."""
    codes = {int(number): name for name, number in re.findall(r"IIT_(\w+) = (\d+),", source)}
    long = re.sub(r"/\*.*?\*/", "", _between(source, "IIT_LongEncodingTable[] = {", "};"))
    encoded = list(map(int, re.findall(r"\d+", long)))
    signatures = []
    for offset, packed in re.findall(r"\| (\d+)|0x(\w+)", _between(source, "IIT_Table[] = {", "};")):
        numbers = encoded[int(offset) :][:200] if offset else [int(digit, 16) for digit in reversed(packed)]
        stream = chain(numbers, repeat(0))
        patterns = [_pattern(stream, codes)]
        while (pattern := _pattern(stream, codes)) != "void":
            patterns.append(pattern)
        signatures.append(repr(patterns).replace(", ", ","))
    return signatures


def _pattern(stream: Iterator[int], codes: dict[int, str]) -> object:
    code = codes[next(stream)]
    if code in _TYPES or re.fullmatch(r"I\d+", code):
        return _TYPES.get(code, code.lower())
    if re.fullmatch(r"V\d+", code):
        return f"<{code[1:]} x {_pattern(stream, codes)}>"
    if code == "SCALABLE_VEC":
        return "<vscale x " + str(_pattern(stream, codes))[1:]
    number = next(stream)
    match code:
        case "ANYPTR":
            return f"ptr addrspace({number})"
        case "STRUCT":
            return ["struct", *[_pattern(stream, codes) for _ in range(number + 2)]]
        case "ARG":
            return ["same", number >> 3] if number & 7 == 7 else ["any", number >> 3, _KINDS[number & 7]]
        case "SAME_VEC_WIDTH_ARG":
            return ["lanes", number >> 3, _pattern(stream, codes)]
        case "VEC_OF_ANYPTRS_TO_ELT":
            return ["pointers", next(stream), number]
        case "ONE_NTH_ELTS_VEC_ARG":
            return ["part", number, next(stream)]
        case "SUBDIVIDE2_ARG" | "SUBDIVIDE4_ARG":
            return ["split", number >> 3, int(code[9])]
    return [_DERIVED[code], number >> 3]


def _between(source: str, start: str, end: str) -> str:
    return source.partition(start)[2].partition(end)[0]


def _pairs(table: str) -> list[tuple[int, int]]:
    return [(int(first), int(second)) for first, second in re.findall(r"\{(\d+), (\d+)\}", table)]


def _attribute_sets(switch: str) -> dict[int, list[str]]:
    """The attributes that each case of a C++ `switch` returns, as the IR spells them."""
    sets = {}
    for case in switch.split("  case ")[1:]:
        attributes = [name.lower() for name in re.findall(r"get\(C, Attribute::(\w+)\)", case)]
        if "CaptureInfo::none" in case:
            attributes.append("captures(none)")
        effects = re.findall(r"(\w+): (NoModRef|ModRef|Mod|Ref)", case)
        if accesses := {place: _ACCESSES[kind] for place, kind in effects}:
            default = accesses.pop("Other")
            others = [f"{_PLACES[place]}: {kind}" for place, kind in accesses.items() if kind != default]
            attributes.append(f"memory({', '.join([default, *others])})")
        sets[int(case.partition(":")[0])] = attributes
    return sets


if __name__ == "__main__":
    main(Path(sys.argv[1]))
