"""The most that a reader takes. Each limit is far above what compilers write."""

MAX_INPUT_BYTES = 1 << 30
MAX_NESTING = 128
"""How deep brackets may go in one type, constant or metadata node."""
