"""The limits of a check, and the flags that set them. This module is cheap to import."""

from __future__ import annotations

import argparse

DEFAULT_TURNS = 4
DEFAULT_BUDGET = 10_000


def add_limits(parser: argparse.ArgumentParser, prefix: str) -> None:
    parser.add_argument(
        f"--{prefix}turns",
        type=_count,
        default=DEFAULT_TURNS,
        metavar="N",
        help=f"follow each loop for N turns (default: {DEFAULT_TURNS})",
    )
    parser.add_argument(
        f"--{prefix}budget",
        type=_count,
        default=DEFAULT_BUDGET,
        metavar="STEPS",
        help=f"give the solver so many steps for each question (default: {DEFAULT_BUDGET})",
    )


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < len(text) < 10 and int(text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)
