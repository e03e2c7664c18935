"""Attributes that follow from a function's body, or from its being one of the C library's."""
