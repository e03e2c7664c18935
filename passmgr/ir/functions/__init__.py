"""Functions, their bodies and their blocks."""
