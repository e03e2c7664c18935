"""Edge coverage in AFL's manner. Link the program with runtime/coverage.c, or with AFL's own runtime."""

import zlib

from passmgr import Analyses, ModulePass
from passmgr.ir import I8, I32, I64, PTR, Builder, ConstantInt, Module

MAP_SIZE = 1 << 16


class EdgeCoverage(ModulePass):
    """Count how often each edge is taken, in a map that is indexed by the blocks at its two ends."""

    name = "edge-coverage"

    def run(self, module: Module, analyses: Analyses) -> None:
        area = module.declare_global("__afl_area_ptr", PTR)
        previous = module.declare_global("__afl_prev_loc", I32, thread_local=True)
        for function in module.definitions:
            if function.attributes.has("naked"):
                continue
            for number, block in enumerate(function.blocks):
                if block.insertion_point is None:
                    continue
                here = zlib.crc32(f"{module.source_filename} {function.name} {number}".encode()) % MAP_SIZE
                builder = Builder.at_start(block)
                edge = builder.xor(builder.load(I32, previous), here)
                counter = builder.offset(builder.load(PTR, area), builder.resize(edge, I64))
                builder.store(builder.add(builder.load(I8, counter), 1), counter)
                builder.store(ConstantInt(I32, here >> 1), previous)  # The shift tells A to B from B to A.
                self.count("blocks instrumented")
