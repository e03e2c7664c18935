"""Inlining: whether a call may be inlined, whether that pays, and the edit itself."""
