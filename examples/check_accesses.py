"""A small AddressSanitizer for the heap. Link the program with runtime/accesses.c, and compile with -g for lines."""

from passmgr import Analyses, ModulePass
from passmgr.ir import I32, I64, PTR, VOID, Alloca, Builder, Constant, Function, FunctionType, MemoryAccess, Module


class CheckAccesses(ModulePass):
    """Stop the program at a load or a store that runs off a block from `malloc`, or comes after `free`."""

    name = "check-accesses"

    def run(self, module: Module, analyses: Analyses) -> None:
        for name in ("malloc", "calloc", "realloc", "free"):
            if isinstance(real := module.get(name), Function) and real.is_declaration:
                real.replace_uses(module.declare(f"checked_{name}", real.function_type))
        check = module.declare("check_access", FunctionType(VOID, [PTR, I64, PTR, PTR, I32]), ["nounwind"])
        strings: dict[str, Constant] = {}

        def string(text: str) -> Constant:
            if text not in strings:
                strings[text] = module.add_string(text)
            return strings[text]

        for function in module.definitions:
            for access in function.instructions():
                if not isinstance(access, MemoryAccess) or isinstance(access.pointer, Alloca | Constant):
                    continue
                size = module.layout.store_size(access.access_type)
                if size is not None and access.pointer.type is PTR:
                    where = access.location
                    file, line = (where.filename, where.line) if where else (function.source_name, 0)
                    Builder.before(access).call(check, access.pointer, size, string(access.opcode), string(file), line)
                    self.count("accesses checked")
