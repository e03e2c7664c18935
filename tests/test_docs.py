"""Runs the Python blocks of the docs, and checks their links.

A block runs with the public names imported and with `SAMPLE` at hand, parsed anew, and must leave it valid. What it
defines stays for the later blocks of its page. A comment `<!-- setup: code -->` on the line before it runs first.
"""

import importlib
import re
import shutil
from pathlib import Path

import pytest

import passmgr
from passmgr.testing import assert_llvm_accepts

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("plugins/*/README.md")])
BLOCK = re.compile(r"^(?:<!-- setup: ([^\n]*) -->\n)?```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PACKAGES = ("passmgr.testing", "passmgr.transforms", "passmgr.analyses", "passmgr.ir", "passmgr")
SAMPLE = """
target datalayout = "e-m:e-i64:64-i128:128-n8:16:32:64-S128"

@counter = global i32 0

define internal i32 @f(i32 %x, i32 %unused) !dbg !3 {
entry:
  %negative = icmp slt i32 %x, 0, !dbg !5
  br i1 %negative, label %left, label %right
left:
  %flipped = sub i32 0, %x, !dbg !5
  br label %join
right:
  br label %join
join:
  %size = phi i32 [ %flipped, %left ], [ %x, %right ]
  %old = load i32, ptr @counter, !dbg !5
  %sum = add i32 %old, %size, !dbg !5
  ret i32 %sum
}

define i32 @main() {
  %result = call i32 @f(i32 -3, i32 0)
  ret i32 %result
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 2, column: 3, scope: !3)
"""


class FreshAnalyses:
    """What a pass gets as `analyses`, for a block that is not inside a pass."""

    def __init__(self, function):
        self.function = function

    def __getitem__(self, analysis):
        return passmgr.testing.analyze(analysis, self.function)

    def keep(self, *analyses):
        assert all(isinstance(analysis, type) for analysis in analyses)


def sample():
    module = passmgr.parse(SAMPLE)
    function = module.function("f")
    entry, left, right, join = function.blocks
    phi, load, instruction, _ = join.instructions
    condition, value, analyses = entry.instructions[0], function.arguments[0], FreshAnalyses(function)
    block, source, target, variable = join, left, join, module.get("counter")
    call = module.function("main").entry.instructions[0]
    return locals()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: str(page.relative_to(ROOT))
)
def test_the_python_blocks_run(page, tmp_path, monkeypatch, tool):
    tool("opt-22")  # Some blocks write bitcode.
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    for name in ("a.ll", "in.ll"):
        Path(name).write_text(SAMPLE)
    monkeypatch.setattr("sys.argv", ["script.py", "a.ll", "precise"])
    packages = list(map(importlib.import_module, PACKAGES))
    names = {name: getattr(package, name) for package in packages for name in package.__all__}
    names |= {"passmgr": passmgr, "__name__": "docs"}
    for setup, code in BLOCK.findall(page.read_text()):
        given = sample()
        names |= given
        exec(compile(f"{setup}\n{code}", page.name, "exec"), names)
        passmgr.ir.verify(given["module"])
        assert_llvm_accepts(given["module"])


def test_links_between_the_docs_lead_somewhere():
    prose = {page: re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL) for page in PAGES}
    links = [(page, link) for page, text in prose.items() for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
