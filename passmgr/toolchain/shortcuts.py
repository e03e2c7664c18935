"""Finds clang, and tells which of its calls need none of our work. Those must be fast, so this imports little."""

import os

OLDEST_CLANG, NEWEST_CLANG = 15, 22
_NOT_COMPILING = ("-E", "-M", "-MM", "-fsyntax-only", "-###", "--version", "--help", "-cc1", "-cc1as")
_TAKING_A_VALUE = ("-o", "-MF", "-MT", "-MQ", "-mllvm", "-X")
_OBJECTS = (".o", ".obj", ".lo", ".a", ".so", ".dylib", ".lib", ".rlib")
_PROBE_FOLDERS = (
    "/CMakeScratch/",
    "/CMakeTmp/",
    "/CompilerIdC",
    "/CompilerIdOBJC",
    "/_CMakeLTOTest-",
    "/meson-private/",
)
_PROBE_NAMES = ("conftest", "CMakeCCompiler", "CMakeCXXCompiler", "flag_check.c")


def find_clang(named: str | None = None) -> str | None:
    """The path of the clang that the user named, or else of the newest in the first folder on the PATH with any."""
    if named and os.sep in named:
        return os.path.abspath(named) if _is_program(named) else None
    names = [named] if named else [*(f"clang-{n}" for n in range(NEWEST_CLANG, OLDEST_CLANG - 1, -1)), "clang"]
    paths = (os.path.join(folder, name) for folder in os.get_exec_path() for name in names)
    # A link named `clang` may lead back to us.
    return next((os.path.abspath(each) for each in paths if _is_program(each) and not _is_ours(each)), None)


def as_cxx(clang: str) -> list[str]:
    """The command that runs this clang as `clang++`."""
    folder, name = os.path.split(clang)
    sibling = os.path.join(folder, name if "clang++" in name else name.replace("clang", "clang++"))
    return [sibling] if "clang++" in sibling and _is_program(sibling) else [clang, "--driver-mode=g++"]


def makes_no_code(words: list[str]) -> bool:
    """Whether a call is sure to stop before there is any IR. If in doubt this says no, and the driver is asked."""
    flags = (word for before, word in zip(["", *words], words, strict=False) if not before.startswith(_TAKING_A_VALUE))
    return any(word in _NOT_COMPILING for word in flags)


def has_no_source(words: list[str]) -> bool:
    """Whether a call is sure to have nothing to compile: it links, or asks a question."""
    for before, word in zip(["", *words], words, strict=False):
        if word == "-" or word.startswith(("@", "-x", "--language", "--config", "-ObjC")):
            return False
        if before != "-o" and not word.startswith("-") and not word.endswith(_OBJECTS) and ".so." not in word:
            return os.path.isdir(word) and has_no_source([each for each in words if each != word])
    return True


def is_probe(words: list[str]) -> bool:
    """Whether configure, CMake or Meson is trying the compiler out. A pass's runtime is not linked into such a test."""
    files = [word for word in words if not word.startswith("-")]
    if any(os.path.basename(file).startswith(_PROBE_NAMES) for file in files):
        return True
    return any(folder in place for place in (os.getcwd() + "/", *files) for folder in _PROBE_FOLDERS)


def _is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _is_ours(path: str) -> bool:
    return os.path.basename(os.path.realpath(path)).startswith("passmgr-")
