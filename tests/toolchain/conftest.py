import os
import subprocess
import sys
from pathlib import Path

import pytest

PASSES = """
from passmgr import FunctionPass, ModulePass
from passmgr.ir import ConstantInt


class Bump(FunctionPass):
    name = "bump"

    def run(self, function, analyses):
        for instruction in function.instructions():
            for index, operand in enumerate(instruction.operands):
                if isinstance(operand, ConstantInt) and operand.value == 4100:
                    instruction.set_operand(index, ConstantInt(operand.type, 4200))
                    self.count("constants bumped")


class Names(ModulePass):
    name = "names"

    def run(self, module, analyses):
        print("sees", *sorted(function.name for function in module.definitions))


class Hide(ModulePass):
    name = "hide"

    def run(self, module, analyses):
        for function in module.definitions:
            if function.name != "main" and function not in module.used:
                function.linkage = "internal"


class Crash(FunctionPass):
    name = "crash"

    def run(self, function, analyses):
        raise ValueError("oops")


class Stall(ModulePass):
    name = "stall"

    def run(self, module, analyses):
        import time

        print("stalled", flush=True)
        time.sleep(60)
"""


class Project:
    """A folder with a space in its name, and passes.py, whose `bump` turns each 4100 into 4200."""

    def __init__(self, folder, temporary):
        self.folder, self.temporary = folder, temporary
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PASSMGR", "MAKE"))}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = inherited | {"PATH": path, "TMPDIR": str(temporary), "PASSMGR_CLANG": "clang-22"}
        self.write({"passes.py": PASSES})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def run(self, *command, status=0, stdin="", **variables):
        environment = self.environment | variables
        done = subprocess.run(command, cwd=self.folder, env=environment, input=stdin, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def cc(self, *words, flags="-passes=bump", compiler="passmgr-cc", **keywords):
        return self.run(compiler, *words, PASSMGR_FLAGS=f"-load-pass-plugin=passes.py {flags}", **keywords)

    def build(self, flags, *command, **keywords):
        return self.run("passmgr", "build", "-load-pass-plugin=passes.py", *flags.split(), "--", *command, **keywords)

    def output(self, program="./a.out"):
        return self.run(program).stdout


@pytest.fixture
def project(tmp_path, tool):
    tool("clang-22")
    (tmp_path / "tmp").mkdir()
    made = Project(tmp_path / "my project", tmp_path / "tmp")
    made.write(
        {
            "main.c": '#include <stdio.h>\nint value(void);\nint main(void) { printf("%d\\n", value()); }\n',
            "value.c": "int value(void) { return 4100; }\n",
        }
    )
    return made
