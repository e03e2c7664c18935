"""Why a strict run ends early."""


class Undefined(Exception):
    """The program has undefined behaviour."""


class Unsupported(Exception):
    """The program uses something that is not modelled, or runs too long, so there is no verdict."""
