"""The printer: LLVM's text for each part of a module."""
