"""Real C, C++ and Rust programs through `default`, beside opt-22 running the matching passes."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

import passmgr
from benchmarks.executed import count_executed
from benchmarks.measure import PASSMGR, phases, race, table

PEER = "sroa,early-cse<memssa>,gvn,dse,jump-threading,simplifycfg,adce"
_CLANG = "clang-22 -w -O2 -Xclang -disable-llvm-passes -fno-discard-value-names -S -emit-llvm"
_RUSTC = "rustc --edition 2021 -O -C no-prepopulate-passes -C codegen-units=1 --emit=llvm-ir"


def report(folder: Path, repeat: int) -> None:
    modules = emit(folder)
    header = ["Program", "Instructions", "`-j 1`, s", "`-j 2`, s", "opt-22, s", "`-j 2` / opt", "MB", "opt-22, MB"]
    table("Whole process", [*header, "Executed / opt"], (_compare(module, repeat) for module in modules))
    split = {module.name: phases(module, "default", repeat) for module in modules}
    names = [name for name in split[modules[0].name] if name not in ("work", "megabytes")]
    rows = ([name, *(each.get(name, 0.0) for each in split.values())] for name in names)
    table("CPU seconds of each phase", ["Phase", *split], rows)


def emit(folder: Path) -> list[Path]:
    modules = []
    for source in sorted(Path(__file__).with_name("programs").iterdir()):
        compiler = (_RUSTC if source.suffix == ".rs" else _CLANG).split()
        if shutil.which(compiler[0]):
            modules.append(folder / f"{source.stem}.ll")
            subprocess.run([*compiler, source, "-o", modules[-1]], check=True)
        else:
            print(f"{source.name} is left out: it needs {compiler[0]}")
    if not modules:
        raise SystemExit("no program could be compiled")
    return modules


def _compare(module: Path, repeat: int) -> list[object]:
    ours, theirs = module.with_stem("ours"), module.with_stem("theirs")
    one, two, peer = race(
        *[(PASSMGR, "opt", "-passes=default", "-j", jobs, module, "-o", ours) for jobs in (1, 2)],
        ("opt-22", "-S", f"-passes={PEER}", module, "-o", theirs),
        repeat=repeat,
    )
    mine, other = count_executed(ours), count_executed(theirs)
    if mine.output != other.output:
        raise SystemExit(f"{module.name} prints something else once optimised")
    size = sum(len(block.instructions) for function in passmgr.read(module).definitions for block in function.blocks)
    times = [one.seconds, two.seconds, peer.seconds, f"{two.seconds / peer.seconds:.1f}"]
    return [
        module.name,
        size,
        *times,
        round(one.megabytes),
        round(peer.megabytes),
        f"{mine.executed / other.executed:.3f}",
    ]
