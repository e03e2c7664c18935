"""Joins modules into one, as `llvm-link` does.

`resolution` decides which definition each name stands for. The winners are printed as one text, which is read back.
Last come the things that are merged rather than chosen: appending arrays, module flags and visibility.
"""

from __future__ import annotations

from collections.abc import Iterable

from passmgr.errors import IRError, ParseError
from passmgr.ir import (
    I8,
    ArrayType,
    CallBase,
    Constant,
    ConstantAggregate,
    ConstantInt,
    ConstantString,
    Global,
    GlobalVariable,
    Module,
    zero,
)
from passmgr.ir.basics.spelling import spell_name
from passmgr.ir.internals import take_over
from passmgr.ir.text.splicing import Splicer, prepare_for_splicing
from passmgr.manager.files import parse
from passmgr.transforms.tools.linking.flags import merge_flags
from passmgr.transforms.tools.linking.resolution import Resolution

_FLAGS = "llvm.module.flags"


def link(modules: Iterable[Module]) -> Module:
    """A new module that holds all of these, which stay as they are.

    Local globals whose names clash get a suffix. It is an error if two modules have a strong definition of one name,
    state different data layouts, or disagree on a module flag that does not allow it.
    """
    splicer, units, type_spellings = Splicer(), [], []
    for module in modules:
        unit = parse(str(module), path=module.path)
        type_spellings.append(splicer.merge_types(unit))
        units.append(parse(str(unit), path=unit.path) if prepare_for_splicing(unit, type_spellings[-1]) else unit)
    if not units:
        raise IRError("there are no modules to link")
    layout = _common_layout(units)
    for unit in units if len(units) > 1 else ():
        _allow_callbacks(unit)
    resolution = Resolution(units)
    for number, (unit, types) in enumerate(zip(units, type_spellings, strict=True)):
        unit.metadata.set_named(f"{_FLAGS}.{number}", unit.metadata.named(_FLAGS))
        unit.metadata.set_named(_FLAGS, None)
        kept = [item for item in unit.globals if resolution.keeps(item)]
        names = {item.text: "@" + spell_name(resolution.names[item]) for item in kept if item in resolution.names}
        splicer.add(unit, kept, names | types)

    try:
        linked = parse(f'target datalayout = "{layout}"\n' * bool(layout) + str(splicer), path="<linked>")
    except ParseError as error:
        raise IRError(f"cannot link the modules, which disagree on a global: {error.message}") from None
    linked.triple = next(filter(None, (unit.triple for unit in units)), "")
    linked.source_filename = units[0].source_filename
    linked.assembly = "".join(unit.assembly for unit in units)
    for name, parts in resolution.appending.items():
        _concatenate(linked, name, [linked.get(resolution.names[part]) for part in parts])
    resolution.finish(linked)
    _merge_named_metadata(linked, units)
    return linked


def link_into(module: Module, others: Iterable[Module]) -> None:
    """`link`, for a module pass: `module` gets the result. Look its functions and variables up again afterwards."""
    if isinstance(others, Module):
        raise IRError("link_into takes a list of other modules, even if there is only one")
    take_over(module, link([module, *others]))


def _common_layout(units: list[Module]) -> str:
    stated = [unit for unit in units if unit.layout.text]
    for unit in stated:
        if unit.layout.text != stated[0].layout.text:
            layouts = " and ".join(f"{each.path} has '{each.layout.text}'" for each in (stated[0], unit))
            raise IRError(f"cannot link modules with different data layouts: {layouts}")
    return stated[0].layout.text if stated else ""


def _allow_callbacks(unit: Module) -> None:
    """`nocallback` promises only that a function stays out of its caller's module, which is about to grow."""
    for function in unit.functions:
        if function.attributes.has("nocallback") and not function.name.startswith("llvm."):
            function.attributes = function.attributes.without("nocallback")
            for call in unit.users_of(function):
                if isinstance(call, CallBase) and call.attributes.has("nocallback"):
                    call.attributes = call.attributes.without("nocallback")


def _concatenate(linked: Module, name: str, parts: list[Global | None]) -> None:
    arrays = [part for part in parts if isinstance(part, GlobalVariable)]
    kinds = {array.value_type.element if isinstance(array.value_type, ArrayType) else None for array in arrays}
    if len(kinds) > 1 or (element := kinds.pop()) is None:
        raise IRError(f"cannot append the arrays named @{name}: their elements differ in type")
    elements = [each for array in arrays for each in _elements(array.initializer)]
    value = ConstantAggregate(ArrayType(element, len(elements)), elements)
    whole = linked.add_global(name, value if elements else value.type, linkage="appending")
    whole.copy_attributes_from(arrays[0])
    for array in arrays:
        array.replace_uses(whole)
        linked.remove(array)


def _elements(array: Constant | None) -> list[Constant]:
    if isinstance(array, ConstantString):
        return [ConstantInt(I8, byte) for byte in array.data]
    if array is None or isinstance(array, ConstantAggregate) or not isinstance(array.type, ArrayType):
        return list(array.parts) if array else []
    return [zero(array.type.element)] * array.type.count


def _merge_named_metadata(linked: Module, units: list[Module]) -> None:
    metadata = linked.metadata
    flags = [(unit.path, metadata.named(f"{_FLAGS}.{number}")) for number, unit in enumerate(units)]
    for number in range(len(units)):
        metadata.set_named(f"{_FLAGS}.{number}", None)
    for name in metadata.names:
        once = {node if node.is_distinct else metadata[node.text]: node for node in metadata.named(name)}
        metadata.set_named(name, once.values())
    metadata.set_named(_FLAGS, merge_flags(metadata, flags) or None)
