"""Small passes and analyses for the manager's tests. The file also serves as a pass plugin."""

import os
import signal
import sys
import time
from typing import Literal

import passmgr
from passmgr import FunctionAnalysis, FunctionPass, ModuleAnalysis, ModulePass, Reads, option
from passmgr.ir import I32, VOID, Add, Builder, ConstantInt, FunctionType

DIAMOND = """
define i32 @{name}(i32 %x, i1 %c) {{
entry:
  %a = add i32 %x, 0
  %b = add i32 %a, 0
  br i1 %c, label %left, label %join
left:
  %l = mul i32 %b, 3
  br label %join
join:
  %r = phi i32 [ %b, %entry ], [ %l, %left ]
  ret i32 %r
}}
"""


def diamonds(*names):
    return "".join(DIAMOND.format(name=name) for name in names)


class Edges(FunctionAnalysis[list]):
    name = "edges"
    reads = Reads.CFG

    def run(self, function, analyses):
        return [(block, successor) for block in function.blocks for successor in block.successors]


class Forks(FunctionAnalysis[int]):
    name = "forks"
    reads = Reads.NOTHING
    requires = (Edges,)

    def run(self, function, analyses):
        return len(analyses[Edges]) - len({source for source, _ in analyses[Edges]})


class Size(FunctionAnalysis[int]):
    """The number of instructions."""

    name = "size"

    class Options(passmgr.Options):
        unit: Literal["instructions", "blocks"] = "instructions"

    def run(self, function, analyses):
        return len(function.blocks if self.options.unit == "blocks" else list(function.instructions()))

    def to_json(self, result):
        return {"size": result}


class TotalSize(ModuleAnalysis[int]):
    name = "total-size"
    requires = (Size,)

    def run(self, module, analyses):
        return sum(analyses.of(function)[Size] for function in module.definitions)


class FoldOne(FunctionPass):
    """Remove the first addition of zero."""

    name = "fold-one"

    def run(self, function, analyses):
        for instruction in function.instructions():
            match instruction:
                case Add(value, ConstantInt(0)):
                    self.remark("folded", at=instruction)
                    self.count("folded")
                    instruction.replace_with(value)
                    return


class Look(FunctionPass):
    name = "look"
    requires = (Edges, Forks, Size)

    def run(self, function, analyses):
        self.count("forks", analyses[Forks])
        self.count("size", analyses[Size])
        self.count("runs")


class Tunable(FunctionPass):
    """Does nothing, in several ways."""

    name = "tunable"

    class Options(passmgr.Options):
        threshold: int = option(6, "The most to do", ge=0)
        cross_loops: bool = True
        eager: bool = False
        label: str = ""
        only: tuple[str, ...] = ()

    def run(self, function, analyses):
        pass


class Raw(ModulePass):
    name = "raw"
    raw_option = "text"

    class Options(passmgr.Options):
        text: str

    def run(self, module, analyses):
        self.count(self.options.text)


class Split(FunctionPass):
    """Add blocks and values whose names clash, and disturb the order of use lists."""

    name = "split"

    def run(self, function, analyses):
        for block in function.blocks:
            for successor in block.successors:
                block.split_edge(successor, "edge")
        for _ in range(2):
            Builder.at_start(function.entry).mul(function.arguments[0], 7, name="twin")


class Order(FunctionPass):
    """Make the output depend on names, and on the order of users and predecessors."""

    name = "order"

    def run(self, function, analyses):
        for number, user in enumerate(function.arguments[0].users):
            user.name = f"{user.name}_user{number}"
        for block in function.blocks:
            block.name += "".join(f"_{function.blocks.index(source)}" for source in block.predecessors)


class Trace(FunctionPass):
    name = "trace"

    def run(self, function, analyses):
        module = function.module
        hook = module.declare(f"hook{len(function.name) % 2}", FunctionType(VOID, ()))
        call = Builder.at_start(function.entry).call(hook)
        own = module.metadata.add(f'distinct !{{!self, !"{function.name} !0"}}')
        call.set_metadata("trace", module.metadata.add(f"!{{{own}, {module.metadata.add('!{i32 1}')}}}"))


class AddGlobals(FunctionPass):
    name = "add-globals"

    def run(self, function, analyses):
        module = function.module
        builder = Builder.at_start(function.entry)
        builder.store(ConstantInt(I32, 1), module.get("shared") or module.add_global("shared", I32))
        if function.name.endswith("1"):
            builder.store(ConstantInt(I32, 2), module.add_global("own", I32))


class Chatty(FunctionPass):
    name = "chatty"
    requires = (TotalSize,)

    def run(self, function, analyses):
        print(function.name, "of", analyses[TotalSize])
        print(function.name, file=sys.stderr)


class Where(FunctionPass):
    name = "where"

    def run(self, function, analyses):
        self.count(str(os.getpid()))


class Misbehave(FunctionPass):
    name = "misbehave"

    class Options(passmgr.Options):
        how: Literal["raise", "invalid", "die", "hang"] = "raise"
        on: str = "g"

    def run(self, function, analyses):
        if function.name != self.options.on:
            return
        first = function.entry.instructions[0]
        first.insert_before(function.blocks[1].terminator)
        if self.options.how == "raise":
            raise KeyError("planted")
        if self.options.how == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.options.how == "hang":
            os.write(2, b"hanging\n")
            time.sleep(60)
