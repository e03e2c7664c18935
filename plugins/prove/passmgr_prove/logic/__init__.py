"""Formulas over bit vectors, and the solver. Nothing here knows of LLVM."""
