"""The edits that the pass `gvn` makes, one kind in each module."""

from collections.abc import Callable
from typing import TypeAlias

from passmgr.ir import Instruction

Tell: TypeAlias = Callable[[str, Instruction], None]
"""Takes a remark on an instruction that is about to be replaced."""
