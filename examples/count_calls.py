"""A pass that instruments: passmgr opt -load-pass-plugin=count_calls.py -passes=count-calls in.ll | lli"""

from passmgr import Analyses, ModulePass
from passmgr.ir import I32, I64, PTR, VOID, AtomicRMW, Builder, ConstantInt, FunctionType, Module


class CountCalls(ModulePass):
    """Count the calls of each defined function, and print the counts when the program exits."""

    name = "count-calls"

    def run(self, module: Module, analyses: Analyses) -> None:
        counted = [function for function in module.definitions if not function.attributes.has("naked")]
        printf_type = FunctionType(I32, [PTR], variadic=True)
        printf = module.get("printf") or module.declare("printf", printf_type)
        line = module.add_string("%s: %llu\n")
        report = module.add_function("print_call_counts", FunctionType(VOID))
        at_exit = Builder.at_end(report.add_block())
        for function in counted:
            counter = module.add_global(f"calls.{function.name}", I64)
            Builder.at_start(function.entry).insert(AtomicRMW("add", counter, ConstantInt(I64, 1), "monotonic"))
            name = module.add_string(function.name)
            at_exit.call(printf, line, name, at_exit.load(I64, counter), function_type=printf_type)
        at_exit.ret()
        module.add_destructor(report)
