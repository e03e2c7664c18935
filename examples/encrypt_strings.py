"""Keeps a program's strings out of its binary. This stops `strings`, not a person with a debugger."""

from collections.abc import Iterator

from passmgr import Analyses, ModulePass
from passmgr.ir import (
    I8,
    I64,
    PTR,
    VOID,
    Builder,
    Constant,
    ConstantAggregate,
    ConstantString,
    Function,
    FunctionType,
    Module,
)

KEY = 0xA5


class EncryptStrings(ModulePass):
    """Scramble each string in the module's own variables, and unscramble it in place before `main`."""

    name = "encrypt-strings"

    def run(self, module: Module, analyses: Analyses) -> None:
        decrypt = _add_decrypt(module)
        start = module.add_function("decrypt_strings", FunctionType(VOID))
        builder = Builder(start.add_block())
        for variable in module.variables:
            is_ours = variable.is_local and not variable.comdat
            if not is_ours or variable.initializer is None or variable.section or variable.thread_local:
                continue
            for path, size in _strings_in(variable.initializer):
                builder.call(decrypt, builder.gep(variable.value_type, variable, 0, *path), size)
                variable.is_constant = False
                self.count("strings encrypted")
            variable.initializer = _encrypted(variable.initializer)
        builder.ret()
        module.add_constructor(start, priority=0)


def _strings_in(constant: Constant, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], int]]:
    """The indices that lead to each string, and its size."""
    if isinstance(constant, ConstantString) and constant.data:
        yield path, len(constant.data)
    elif isinstance(constant, ConstantAggregate):
        for index, element in enumerate(constant.elements):
            yield from _strings_in(element, (*path, index))


def _encrypted(constant: Constant) -> Constant:
    if isinstance(constant, ConstantString):
        return ConstantString(bytes(byte ^ KEY for byte in constant.data))
    if isinstance(constant, ConstantAggregate):
        return ConstantAggregate(constant.type, map(_encrypted, constant.elements))
    return constant


def _add_decrypt(module: Module) -> Function:
    """`void decrypt(char *text, long size)`, for a size of at least 1."""
    function = module.add_function("decrypt", FunctionType(VOID, [PTR, I64]))
    text, size = function.arguments
    entry, loop, done = (function.add_block(name) for name in ("entry", "loop", "done"))
    Builder(entry).br(loop)
    builder = Builder(loop)
    index = builder.phi(I64, [(0, entry)])
    byte = builder.offset(text, index)
    builder.store(builder.xor(builder.load(I8, byte), KEY), byte)
    following = builder.add(index, 1)
    index.set_incoming(loop, following)
    builder.cond_br(builder.icmp("ult", following, size), loop, done)
    Builder(done).ret()
    return function
