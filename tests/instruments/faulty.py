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
