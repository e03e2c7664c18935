"""`passmgr-cc`, `passmgr-c++` and `passmgr-rustc`, which stand in for the compilers in a build.

A build calls them thousands of times, so nothing more is imported until a call is known to need it.
"""

import os
import sys

from passmgr.toolchain import shortcuts

FLAGS, HOME, LEDGER, CLANG = "PASSMGR_FLAGS", "PASSMGR_FLAGS_FOLDER", "PASSMGR_LEDGER", "PASSMGR_CLANG"
OTHER_RUSTC_WRAPPER = "PASSMGR_RUSTC_WRAPPER"
NO_CLANG = f"cannot find {{}}; install clang {shortcuts.OLDEST_CLANG} or later, and name it with --clang or {CLANG}"


def cc() -> int:
    """Stand in for clang."""
    return _stand_in([_clang()])


def cxx() -> int:
    """Stand in for clang++."""
    return _stand_in(shortcuts.as_cxx(_clang()))


def rustc() -> int:
    """Stand in for rustc, as cargo's `RUSTC_WRAPPER` does; and for the linker that this rustc then calls."""
    from passmgr.cli.build_flags import settings_from_environment as settings
    from passmgr.cli.compiler_process import with_scratch
    from passmgr.toolchain import rust

    words = sys.argv[1:]
    if rust.LINKING in os.environ:
        linked, shared = rust.linked_crate()
        return with_scratch(lambda _: rust.run_linker(words, linked, _clang(), shared, settings()))
    if words and os.path.basename(words[0]) == os.path.basename(sys.argv[0]):
        del words[0]  # With --dependencies, cargo wraps a member of the workspace twice.
    if not words:
        sys.exit("usage: passmgr-rustc RUSTC ARGUMENTS...; 'passmgr build -- cargo build' sets this up")
    command, crate = [*filter(None, [os.environ.get(OTHER_RUSTC_WRAPPER)]), words[0]], rust.Crate.of(words[1:])
    if not crate.is_part_of_the_product or FLAGS not in os.environ:
        _become([*command, *words[1:]])
    ourselves = os.path.abspath(sys.argv[0])
    return with_scratch(lambda scratch: rust.run_rustc(command, crate, _clang(), scratch, settings(), ourselves))


def _stand_in(clang: list[str]) -> int:
    words, flags = sys.argv[1:], os.environ.get(FLAGS)
    if flags is None or shortcuts.makes_no_code(words) or shortcuts.is_probe(words):
        _become([*clang, *words])
    may_link = any(not word.startswith("-") or word.startswith(("-l", "-Wl,")) for word in words)
    if shortcuts.has_no_source(words) and not (may_link and "whole-program" in str(flags)):
        _become([*clang, *words])

    from passmgr.cli.build_flags import settings_from_environment
    from passmgr.cli.compiler_process import with_scratch
    from passmgr.toolchain.wrapping import run_clang

    return with_scratch(lambda scratch: run_clang(clang, words, scratch, settings_from_environment()))


def _clang() -> str:
    named = os.environ.get(CLANG)
    if LEDGER not in os.environ and "-clang" in os.environ.get(FLAGS, ""):  # `passmgr build` has looked already.
        from passmgr.cli.build_flags import named_clang

        named = named_clang() or named
    found = shortcuts.find_clang(named)
    if found is None:
        sys.exit(f"passmgr: error: {NO_CLANG.format(named or 'clang')}")
    return found


def _become(command: list[str]) -> None:
    import _signal  # type: ignore[import-not-found]  # `signal` takes 5 ms to import.

    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)  # Python ignores it, and the compiler would inherit that.
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"passmgr: error: cannot run {command[0]}: {error.strerror}")
