"""How a broken rule becomes an error, and what the verifier remembers of a module between checks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from passmgr.errors import VerifyError
from passmgr.ir.basics.demangling import with_source_name
from passmgr.ir.functions.block import Block
from passmgr.ir.functions.names import Names
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.verifier.tbaa import AccessTags

if TYPE_CHECKING:
    from passmgr.ir.globals import Global
    from passmgr.ir.modules.module import Module

Rule = Callable[[Any], str | None]
"""A rule returns what is wrong with its subject, or None."""

Finding = tuple[Instruction, str]
DEBUG_INFO = "debug info"


class Excusable(str):
    """What is wrong, where LLVM mends it on reading or an older LLVM allowed it.

    It is an error only if a pass brought it in: that is, if the input has no flaw on the same `topic`.
    """

    topic: str

    def __new__(cls, message: str, topic: str = "") -> Excusable:
        made = super().__new__(cls, message)
        made.topic = topic or message
        return made


class Memo:
    """What has passed, so that each distinct call site, constant or node is checked once."""

    def __init__(self, module: Module, audit: Callable[[Module], None]) -> None:
        self.module = module
        self.is_audit = False  # The module is the input read again, to see which flaws came with it.
        self.excused: set[str] = set()
        self._audit: Callable[[Module], None] | None = audit
        self.forget()

    def forget(self) -> None:
        self.edits = self.module._structural_edits, self.module._renames
        self.revision: int | None = None  # When all that lies outside bodies last passed.
        self.access_tags = AccessTags()
        self.passed: set[object] = set()
        self.attachments: dict[type, set[str]] = defaultdict(set)  # Those that suit any instruction of a class.
        self.sites: dict[object, tuple[object, tuple[Rule, ...]]] = {}

    def report(self, place: Instruction | Block | Global | None, message: str) -> None:
        """Raise the error, unless it is excused."""
        if not (isinstance(message, Excusable) and self._excuses(message.topic, place)):
            raise fault(place, message)

    def _excuses(self, topic: str, place: Instruction | Block | Global | None) -> bool:
        module = self.module
        if isinstance(place, Instruction | Block):
            is_as_read = not place.function.revision and not module._edits
        else:
            is_as_read = not module.revision
        if is_as_read:
            self.excused.add(topic)
        elif topic not in self.excused and self._audit is not None and module._read_again is not None:
            original = module._read_again()
            memo = original._verifier_memo = Memo(original, self._audit)
            memo.is_audit, memo.excused = True, self.excused
            audit, self._audit = self._audit, None
            audit(original)
        return topic in self.excused


def fault(place: Instruction | Block | Global | None, message: str) -> VerifyError:
    """The error for an instruction, a block, a global, or (None) the module as a whole."""
    if not isinstance(place, Instruction | Block):
        error = VerifyError(f"in {'the module' if place is None else place.text}: {message}")
    else:
        block = place if isinstance(place, Block) else place.block
        function = with_source_name(block.function.text, block.function.name)
        heading = f"in function {function}, block {Names(block.function)[block]}: {message}"
        error = VerifyError(heading if place is block else f"{heading}\n  {_shown(place)}")
    error.place = place
    return error


def _shown(place: Instruction | Block) -> str:
    try:
        return str(place)
    except (ValueError, LookupError, AttributeError):  # So malformed that it has no spelling.
        return getattr(place, "opcode", "")
