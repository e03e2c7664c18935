"""Write passmgr/ir/intrinsic_tables/ from the headers of an installed LLVM.

    python scripts/intrinsic_tables.py /usr/lib/llvm-22/include

There is one JSON file for each target, and `common.json` for the rest. Each holds groups of intrinsics that have the
same attributes. A name that ends in `.*` is overloaded: its declarations add suffixes for types. `range` and `align`
are left out, since no rule needs them to be sound.
"""

from __future__ import annotations

import json
import re
import sys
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


def main(include: Path) -> None:
    source = (include / "llvm/IR/IntrinsicImpl.inc").read_text()
    of_values = _attribute_sets(_between(source, "getIntrinsicArgAttributeSet(", "\n}"))
    of_functions = _attribute_sets(_between(source, "getIntrinsicFnAttributeSet(", "\n}"))
    uses, spans = (_pairs(_between(source, f"{name}[]", "\n};")) for name in ("ArgAttrIdTable", "AttributesInfoTable"))
    # Each byte of this table is a sum of shifts, and the intrinsics are numbered from 1.
    overloaded = _between(source, "OTable[]", "\n};").split(",")
    targets = re.findall(r'\{"(\w+)"', _between(source, "TargetInfos[]", "\n};"))
    rows = re.findall(r"(\d+) << 8 \| (\d+), // llvm\.(\S+)", _between(source, "IntrinsicsToAttributesMap[]", "\n};"))

    files: dict[str, dict[tuple[int, int], list[str]]] = {}
    for number, (function, values, name) in enumerate(rows, 1):
        target = name.partition(".")[0]
        groups = files.setdefault(target if target in targets else "common", {})
        suffix = ".*" if f"<<{number % 8})" in overloaded[number // 8] else ""
        groups.setdefault((int(function), int(values)), []).append(name + suffix)

    for file, groups in files.items():
        lines = []
        for (function, values), names in groups.items():
            start, count = spans[values]
            listed = {position: of_values[index] for position, index in uses[start : start + count]}
            result, *parameters = (listed.get(position, []) for position in range(max(listed, default=0) + 1))
            group = {"function": of_functions.get(function, []), "result": result, "parameters": parameters}
            lines.append(json.dumps(group | {"names": " ".join(names)}))
        (_TABLES / f"{file}.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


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
