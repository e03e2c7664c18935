"""Makes the LLVM text of an ami program runnable. In memory the intrinsics stay declarations, with exact effects."""

from __future__ import annotations

import os
import re

from passmgr.formats.ami.intrinsics import intrinsic_name
from passmgr.ir import Module

_SOURCE = os.path.join(os.path.dirname(__file__), "runtime.ll")
_ENTITY = re.compile(r"^(?=[^@\n]*@([\w.]+))(?:define(?s:.*?)\n}|declare.*|@.*)\n", re.MULTILINE)


def with_runtime(module: Module, text: str) -> str:
    """`text` is the module's. If it declares intrinsics, give bodies in their place, with all that those need."""
    declared = [each for each in module.functions if each.is_declaration and intrinsic_name(each)]
    if not declared:
        return text
    for function in declared:
        text = text.replace(str(function), "", 1)
    with open(_SOURCE, encoding="utf-8") as file:
        entities = _ENTITY.finditer(file.read())
    return "\n".join(
        [text.rstrip() + "\n", *(each[0] for each in entities if module.get(each[1]) in (None, *declared))]
    )
