"""passmgr inside an llvmlite JIT: build IR, run a pass of our own and `default`, and execute the result."""

import ctypes

import llvmlite.binding as llvm
from llvmlite import ir
from strength_reduction import StrengthReduction

import passmgr


def build() -> str:
    """sum_of_multiples(n) adds up 8 * i for each i below n, the way a simple front end would."""
    i64 = ir.IntType(64)
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(i64, [i64]), "sum_of_multiples")
    entry, head, body, done = map(function.append_basic_block, ("entry", "head", "body", "done"))
    builder = ir.IRBuilder(entry)
    index, total = builder.alloca(i64), builder.alloca(i64)
    builder.store(i64(0), index)
    builder.store(i64(0), total)
    builder.branch(head)
    builder.position_at_end(head)
    builder.cbranch(builder.icmp_signed("<", builder.load(index), function.args[0]), body, done)
    builder.position_at_end(body)
    builder.store(builder.add(builder.load(total), builder.mul(builder.load(index), i64(8))), total)
    builder.store(builder.add(builder.load(index), i64(1)), index)
    builder.branch(head)
    builder.position_at_end(done)
    builder.ret(builder.load(total))
    return str(module)


def optimize(text: str) -> str:
    module = passmgr.parse(text)
    passmgr.PassManager([StrengthReduction, "default"]).run(module)
    return str(module)


def execute(text: str, n: int) -> int:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    module = llvm.parse_assembly(text)
    module.triple = llvm.get_process_triple()
    module.verify()
    with llvm.create_mcjit_compiler(module, llvm.Target.from_triple(module.triple).create_target_machine()) as engine:
        engine.finalize_object()
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
        return int(signature(engine.get_function_address("sum_of_multiples"))(n))


if __name__ == "__main__":
    optimized = optimize(build())
    print(optimized)
    print("sum_of_multiples(10) =", execute(optimized, 10))
