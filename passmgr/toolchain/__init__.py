"""Runs passes inside a real build, by driving clang, rustc and the linker. See docs/build.md.

Every call of a compiler imports this package, so it imports nothing.
"""
