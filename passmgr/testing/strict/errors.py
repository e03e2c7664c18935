"""Why a strict run ends early."""

from passmgr.errors import Error


class Undefined(Error):
    """The program has undefined behaviour."""


class Unsupported(Error):
    """The program uses something that is not modelled, or runs too long, so there is no verdict."""
