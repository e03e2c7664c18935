"""`passmgr build`, on real make, CMake with Ninja, and cargo."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAKEFILE = "CFLAGS = -O1 -MMD\na.out: main.o value.o\n\t$(CC) $^\n-include *.d\n"
CMAKE = """
cmake_minimum_required(VERSION 3.16)
project(small C)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
add_library(value STATIC value.c spare.c)
add_executable(small main.c)
target_link_libraries(small value)
"""


def edit_the_pass(project):
    path = project.folder / "passes.py"
    path.write_text(path.read_text().replace("4200", "43000"))
    os.utime(path, (time.time() + 2,) * 2)


def test_make_rebuilds_when_the_pass_is_edited(project, tool):
    project.write({"Makefile": MAKEFILE})
    summary = project.build("-passes=bump", tool("make"), "-j2").stderr
    assert "2 modules went through the passes, and 1 changed" in summary and "1 bump - constants bumped" in summary
    assert project.output() == "4200\n"
    assert "all was up to date" in project.build("-passes=bump", "make").stderr
    edit_the_pass(project)
    project.build("-passes=bump", "make")
    assert project.output() == "43000\n"


def test_only_saved_ir_and_reports(project):
    project.write({"p.yaml": "passes: [bump]", "lib/<b>.c": "int other(void) { return 4100; }"})
    flags = "--pipeline p.yaml --only lib/* --only main.c --save-ir ir --report html"
    summary = project.build(flags, "sh", "-c", "cd lib && $CC -MD -c *.c ../value.c").stderr
    assert "passed through (not matched by --only): value.c" in summary
    after, before = (path.read_text() for path in sorted((project.folder / "ir").iterdir()))
    assert "4100" in before and "4200" in after
    assert "p.yaml" in (project.folder / "lib/<b>.d").read_text()
    index = (project.folder / "html/index.html").read_text()
    assert "lib/&lt;b&gt;.c" in index and len(list((project.folder / "html").glob("<b>.c-*.html"))) == 1


def test_the_pipeline_is_checked_first_and_the_status_is_the_commands(project):
    assert "did you mean 'bump'" in project.build("-passes=bumb", "touch", "ran", status=1).stderr.lower()
    assert not (project.folder / "ran").exists()
    done = project.build("-passes=bump", "sh", "-c", "echo $CCACHE_DISABLE; exit 7", status=7)
    assert (done.stdout, done.stderr) == (
        "1\n",
        "passmgr: no module went through the passes before the command failed\n",
    )


def test_cmake_remembers_the_compiler(project, tool):
    project.write({"CMakeLists.txt": CMAKE, "spare.c": "int spare(void) { return 0; }"})
    tool("ninja")
    done = project.build("-passes=crash", tool("cmake"), "-B", "out", "-G", "Ninja")
    assert "The C compiler identification is Clang 22" in done.stdout
    flags = f"-load-pass-plugin='{project.folder}/passes.py' -passes=bump"
    project.run("ninja", "-C", "out", PASSMGR_FLAGS=flags)
    assert project.output("out/small") == "4200\n"
    assert "no work to do" in project.run("ninja", "-C", "out", PASSMGR_FLAGS=flags).stdout
    edit_the_pass(project)
    project.run("ninja", "-C", "out", PASSMGR_FLAGS=flags)
    assert project.output("out/small") == "43000\n"


@pytest.mark.parametrize(("at", "linker"), [("start", "bfd"), ("end", "lld")])
def test_the_whole_program_goes_through_once(project, tool, at, linker):
    project.write(
        {
            "a/util.c": "int native(void);\nstatic int own(void) { return native(); }\nint value() { return own(); }",
            "b/util.c": "int base(void) { return 4100; }",
            "spare.c": "int spare(void) { return 0; }",
            "native.c": "int base(void);\nint native(void) { return base() + 1; }",
        }
    )
    script = f"""set -e
    clang-22 -c native.c
    for name in a/util b/util spare main; do $CC -flto -c $name.c -o $name.o; done
    {tool("ar")} qs libutil.a a/util.o native.o b/util.o spare.o
    $CC main.o -L. -lutil -Wl,--gc-sections -fuse-ld={linker}
    """
    done = project.build(f"--whole-program --at={at} -passes=names,bump,hide", "sh", "-c", script)
    assert done.stdout == "sees base main own value\n"
    assert "1 module went through" in done.stderr and project.output() == "4201\n"
    extracted = project.run("passmgr", "extract", "a.out").stdout
    assert sorted(re.findall(r"^define .*@(\w+)", extracted, re.MULTILINE)) == ["base", "main", "own", "value"]
    assert "carries no IR" in project.run("passmgr", "extract", "native.o", status=1).stderr


def test_what_is_asked_of_the_whole_program_from_outside_stays_public(project):
    project.write(
        {
            "lib.c": "int hook(void);\nint value(void) { return hook() + 4100; }",
            "a.c": '#include "main.c"\n__attribute__((weak)) int one(void) { return 0; }\n'
            "int hook(void) { return one(); }\nvoid flagged(void) {}\nvoid hidden(void) {}",
            "native.c": "int one(void) { return 1; }",
        }
    )
    flags = "--whole-program -passes=bump,hide"
    project.run("clang-22", "-c", "native.c")
    project.cc("-shared", "-fPIC", "lib.c", "-o", "lib.so", flags=flags)
    project.cc("a.c", "native.o", "./lib.so", "-Wl,-u,flagged", flags=flags)
    symbols = project.run("nm", "a.out").stdout
    assert project.output() == "4201\n" and "T flagged" in symbols and "T hidden" not in symbols


def test_the_whole_program_with_wrapped_symbols_and_a_partial_link(project):
    project.write(
        {
            "wrap.c": "int __real_value(void), extra;\nint __wrap_value(void) { return __real_value() + extra; }",
            "native.c": "extern int extra;\n__attribute__((constructor)) static void set(void) { extra = 1; }",
            "spare.c": "int spare;",
            "objects": "main.o value.o wrap.o mixed.o --wrap value",
        }
    )
    script = """set -e
    $CC -c main.c value.c wrap.c spare.c
    clang-22 -c native.c
    ld -r spare.o native.o -o mixed.o
    $CC -Wl,@objects
    """
    summary = project.build("--whole-program -passes=bump,hide", "sh", "-c", script).stderr
    assert project.output() == "4201\n" and "cannot be replaced): spare.c" in summary


def test_a_crate_of_several_types_goes_through_once_and_only_works_with_lto(project, tool):
    project.write(
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'
            '[lib]\ncrate-type = ["rlib", "cdylib"]\n',
            "src/lib.rs": "#[no_mangle]\npub fn value() -> u32 { 4100 }",
            "src/main.rs": 'fn main() { print!("{} {}", app::value(), std::hint::black_box(4100)); }',
        }
    )
    command = (tool("cargo"), "run", "-q", "--offline")
    done = project.build("-passes=bump --only lib.rs", *command, CARGO_PROFILE_DEV_LTO="true")
    assert done.stdout == "4200 4100" and "1 module went through" in done.stderr


def test_cargo(project, tool):
    cargo = tool("cargo")
    package = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'.format
    value = "#[inline(never)]\npub fn value() -> u32 { 4100 }\n"
    project.write(
        {
            "Cargo.toml": package("app") + '[workspace]\nexclude = ["far"]\n[profile.release]\nlto = true\n'
            '[dependencies]\nnear.path = "near"\nfar.path = "far"\nmac.path = "mac"\n',
            "build.rs": 'fn main() { println!("cargo:rustc-env=BUILT={}", std::hint::black_box(4100)); }',
            "src/main.rs": """fn main() {
                let own = std::hint::black_box(4100);
                print!("{own} {} {} {} {} {}", near::value(), far::value(), env!("BUILT"), mac::value!(), cfg!(mine));
            }""",
            "near/Cargo.toml": package("near"),
            "near/src/lib.rs": value + "#[test]\nfn bumped() { assert_eq!(value(), 4200); }",
            "far/Cargo.toml": package("far"),
            "far/src/lib.rs": value,
            "mac/Cargo.toml": package("mac") + "[lib]\nproc-macro = true\n",
            "mac/src/lib.rs": "use proc_macro::TokenStream as T;\n#[proc_macro]\n"
            "pub fn value(_: T) -> T { std::hint::black_box(4100).to_string().parse().unwrap() }",
        }
    )

    def output(flags, *words):
        return project.build(f"-passes=bump {flags}", cargo, "-q", *words, "--offline", RUSTFLAGS="--cfg mine").stdout

    assert output("", "run") == "4200 4200 4100 4100 4100 true"
    assert "1 passed" in output("", "test", "-p", "near", "--lib")
    assert output("--dependencies", "run", "--release") == "4200 4200 4200 4100 4100 true"
    edit_the_pass(project)
    assert output("", "run") == "43000 43000 4100 4100 4100 true"


def test_the_readmes_first_example(project, tool):
    tool("make")
    shutil.copytree(ROOT / "examples", project.folder / "examples")
    block = re.search(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    for step in block.split("$ ")[1:]:
        command, *shown = step.splitlines()
        done = project.run("sh", "-c", command)
        assert all(line.partition(";")[0] in done.stdout + done.stderr for line in shown), done.stdout + done.stderr
