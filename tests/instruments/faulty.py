"""Passes that go wrong, or edit the module, for the instruments' tests. The file also serves as a pass plugin."""

import passmgr
from passmgr import FunctionPass, ModuleAnalysis, ModulePass
from passmgr.ir import I32, Builder, ConstantInt, Xor


class Bodies(ModuleAnalysis[set]):
    name = "bodies"

    class Options(passmgr.Options):
        wanted: str = ""

    def run(self, module, analyses):
        return {function.name for function in module.definitions} & {self.options.wanted}


class Crash(FunctionPass):
    name = "crash"

    class Options(passmgr.Options):
        on: str = "g"

    def run(self, function, analyses):
        if self.options.on in (function.name, function.text, "all"):
            print("about to crash")
            raise KeyError("planted")


class CrashOnBody(FunctionPass):
    """Fails on g, if the module defines the function that the analysis is set to look for."""

    name = "crash-on-body"
    requires = (Bodies,)

    def run(self, function, analyses):
        if function.name == "g" and analyses[Bodies]:
            raise KeyError("planted")


class Refuse(FunctionPass):
    name = "refuse"

    def run(self, function, analyses):
        raise passmgr.Error("a tool is missing")


class Reshape(ModulePass):
    name = "reshape"

    class Options(passmgr.Options):
        crash: bool = False

    def run(self, module, analyses):
        counter = module.add_global("counter", I32)
        Builder.at_start(module.function("f").entry).store(ConstantInt(I32, 1), counter)
        module.remove(module.function("g"))
        if self.options.crash:
            raise KeyError("planted")


class Comment(FunctionPass):
    name = "comment"

    def run(self, function, analyses):
        for kind in ("passed", "missed", "analysis"):
            self.remark(f"{kind} in {function.name}", at=function.entry.instructions[0], kind=kind)


class Miscompile(FunctionPass):
    """Turn the first xor of one function into an or."""

    name = "miscompile"

    class Options(passmgr.Options):
        on: str = "g"

    def run(self, function, analyses):
        for instruction in function.instructions():
            if function.name == self.options.on and isinstance(instruction, Xor):
                instruction.replace_with(Builder.before(instruction).or_(*instruction.operands))
                return


class Leave(FunctionPass):
    name = "leave"

    def run(self, function, analyses):
        if function.name == "g":
            raise SystemExit(3)


class Reorder(FunctionPass):
    """Put the second block last, under the same name."""

    name = "reorder"

    def run(self, function, analyses):
        old = function.blocks[1]
        new = function.add_block(old.name)
        for instruction in old.instructions:
            new.append(instruction)
        for phi in new.successors[0].phis:
            phi.replace_incoming_block(old, new)
        function.entry.terminator.set_targets([new if each is old else each for each in function.entry.successors])
        function.remove_blocks([old])


class Rework(FunctionPass):
    """Erase an unnamed value, and only then remark on an old one and a new one."""

    name = "rework"

    def run(self, function, analyses):
        first, second, product, _ = function.instructions()
        first.replace_with(function.arguments[0])
        self.remark("first line\nsecond line", at=product)
        self.remark("made", at=Builder.before(product).shl(second, 2))
