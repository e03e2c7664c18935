"""Tell a user whose text could not be read that it seems to come from too old or too new an LLVM."""

from __future__ import annotations

import re

OLDEST, NEWEST = 15, 22
_TYPE = r"(?:\w+|%[^\s,]+|\[[^=]*?\]|<[^=]*?>|\{[^=]*?\})(?: ?\([^()]*\))?(?:(?: addrspace\(\d+\))?\*)+"
# What a line holds, and what that is called. None of these is valid today.
_OLD_SYNTAX = (
    (rf"\bload (?:atomic |volatile )*{_TYPE} +[%@\w]", "a load without the type of its result"),
    (rf"\bgetelementptr (?:inbounds )?\(?{_TYPE} +[%@\w]", "a getelementptr without its element type"),
    (r"\b(?:call|invoke) [^@]*\)\* +[%@][^\s(]+\(.*\)(?![^,]*\*)", "a call through a pointer type"),
    (r"^!\d+ = metadata\b|!\{.*\bmetadata !", "metadata with a type"),
    (r"\b(?:byval|sret|inalloca)(?!\s*\()(?: +\w+)* *[%@,)]", "an attribute without its type"),
    (r"\blandingpad\b.*\bpersonality\b", "a personality on a landingpad"),
    (rf"= (?:\w+ )*alias (?:\w+ )?{_TYPE} +[@\w]", "an alias without its value type"),
    (r"\bvolatile (?:load|store)\b", "'volatile' before the opcode"),
    (r"^\s*(?:deplibs|implementation|unwind|free)\b|= (?:malloc|getresult|set(?:eq|ne|lt|gt|le|ge)) ", "this word"),
    (r"\b(?:linker_private\w*|linkonce_odr_auto_hide|noduplicates|singlethread)\b(?![\".:])", "this keyword"),
    (r"[(,] ?(?:extractvalue|insertvalue) \(|\b(?:extractvalue|insertvalue) \(", "this constant expression"),
)
_NEW_SYNTAX = (
    (r"(?<![-\w$.%@!\"])b(?:8|16|32|64|128)(?![-\w$.:])", "a byte type"),
    (r"(?<![-\w$.%@!\"])(?:f0x[0-9a-fA-F]+|[-+](?:inf|[qs]?nan)\b)", "this floating-point literal"),
    (r"\b(?:denormal_fpenv|prefalign|nooutline|flatten)\b(?![-\w$.:\"])", "this attribute"),
    (r"\batomicrmw (?:volatile )?(?:fm(?:ax|in)imumnum|elementwise)\b", "this atomic operation"),
)
_PRODUCER = r'!"[^"\n]{0,80}?\b(?:clang|flang|LLVM) version (\d{1,3})\.'
_SYNTAX_ERRORS = ("expected", "unexpected", "there is no", "a function type", "a constant")
_LONGEST_LINE = 400  # The patterns are quadratic in the length of a line.


def version_note(message: str, text: str, offset: int) -> str:
    """What to add to the message of a mistake at this place in a text; "" if nothing points to another version."""
    if not (message.startswith(_SYNTAX_ERRORS) or " is not a" in message or " cannot be '" in message):
        return ""
    start, end = text.rfind("\n", 0, offset) + 1, text.find("\n", offset)
    start = max(start, offset - _LONGEST_LINE // 2)
    line = text[start : end if end >= 0 else len(text)][:_LONGEST_LINE]
    line = re.sub(r'"[^"]*"', '""', line).partition(";")[0]
    readable = f"passmgr reads the text of LLVM {OLDEST} to {NEWEST}"
    upgrade = "make bitcode with that version's llvm-as, which later versions can read"
    for pattern, what in _OLD_SYNTAX:
        if re.search(pattern, line):
            return f"; {what} is from an LLVM that is too old: {readable}, so {upgrade}"
    for pattern, what in _NEW_SYNTAX:
        if re.search(pattern, line):
            return f"; {what} seems to be from an LLVM that is too new: {readable}"
    if producer := re.search(_PRODUCER, text):
        version = int(producer[1])
        if not OLDEST <= version <= NEWEST:
            return (
                f"; this file is from LLVM {version}, which is too {'old' if version < OLDEST else 'new'}: {readable}"
            )
    elif message.startswith("unexpected word"):
        return f"; if it is not misspelled, it may be from an LLVM that is too new: {readable}"
    return ""
