"""Damaged text in each language that passmgr reads. It must give a result, or an error that says where."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from random import Random

import passmgr
from campaign import native, subject
from campaign.cases import SUFFIXES, Case, Fault
from passmgr.manager.pipelines.yaml_file import parse_yaml

_SEEDS = Path(__file__).with_name("seeds")
_FORMATS = {"llvm": 5, "ami": 2, "pipeline": 2, "yaml": 1}
_TOKEN = re.compile(r'[%@!#$]?[-\w.]+|"[^"\n]*"|\s+|.', re.DOTALL)
_NUMBERS = (
    "0",
    "1",
    "-1",
    "2",
    "3",
    "64",
    "255",
    "65536",
    str(1 << 32),
    str(1 << 64),
    "9" * 5000,
    "1e999",
    "0x",
    "1.5",
)
_ODDITIES = (
    *"\0\t\r\n\f\\\"'`,:;=*&?|~%@!#<>()[]{}-é٣²\u2028\ufeff\udcff",
    "\r\n",
    "...",
    "---",
    "null",
    '""',
    "\\u00",
)
_SMALL_MODULE = b"define i8 @f(i8 %x) {\n  %y = add i8 %x, 0\n  ret i8 %y\n}\n"


def mutant(random: Random) -> Case:
    format = random.choices(list(_FORMATS), list(_FORMATS.values()))[0]
    original = text = random.choice(seeds(format))
    while text == original:
        for _ in range(random.choice((1, 1, 1, 2, 3))):
            text = _mutate(text or "\n", random.choice(seeds(format)), random)
    return Case("mutants", text, format=format)


@cache
def seeds(format: str) -> list[str]:
    """Each file holds several, with a line of equals signs between them."""
    return re.split(r"(?m)^=====\n", (_SEEDS / f"{format}{SUFFIXES[format]}").read_text(encoding="utf-8"))


def _mutate(text: str, donor: str, random: Random) -> str:
    unit = random.choices(("token", "line", "character"), (7, 2, 1))[0]
    parts, spare = (_split(each, unit) for each in (text, donor))
    at = random.choice([index for index, part in enumerate(parts) if part != " "] or [0])
    match random.randrange(12):
        case 0:
            del parts[at : at + random.choice((1, 1, 2, 5))]
        case 1:
            parts[at] *= random.choice((2, 2, 2, 3, 200))
        case 2:
            other = random.randrange(len(parts))
            parts[at], parts[other] = parts[other], parts[at]
        case 3:
            start = random.randrange(len(spare))
            parts[at:at] = spare[start : start + random.choice((1, 2, 6))]
        case 4:
            parts[at : at + random.randrange(2)] = [random.choice(_ODDITIES)]
        case 5 if random.random() < 0.3:
            del parts[at:]
        case 6 if digits := list(re.finditer(r"\d+", text)):
            found = random.choice(digits)
            return text[: found.start()] + random.choice(_NUMBERS) + text[found.end() :]
        case _:  # Like for like often parses, and so reaches the verifier and the passes.
            pool = parts if parts[at][0] in "%@!" else spare
            parts[at] = random.choice([part for part in pool if _sort_of(part) == _sort_of(parts[at])] or spare)
    return "".join(parts)


def _split(text: str, unit: str) -> list[str]:
    return _TOKEN.findall(text) if unit == "token" else text.splitlines(keepends=True) if unit == "line" else list(text)


def _sort_of(token: str) -> str:
    if re.fullmatch(r"i\d+|ptr|float|double|void|token|label|metadata", token):
        return "type"
    return "word" if token[0].isalpha() else "number" if token[0].isdigit() else token[0]


def is_handled(case: Case) -> None:
    is_pipeline = case.format in ("pipeline", "yaml")
    with subject.watched(seconds=10):
        try:
            pipeline = parse_yaml(case.data, "input") if case.format == "yaml" else case.text
            manager = subject.manager(pipeline if is_pipeline else case.pipeline, case.policy)
            module = subject.read(_SMALL_MODULE) if is_pipeline else subject.read(case.data, case.format)
            manager.run(module)
        except passmgr.ParseError as error:
            if not (1 <= error.line <= len(case.text.splitlines()) + 1 and error.column >= 1 and str(error)):
                raise Fault("an error at no real place", str(error)) from None
            return
        if is_pipeline:
            subject.manager(manager.pipeline)
            return
        output = subject.write(module, case.format)
        subject.manager("verify").run(subject.read(output, case.format))
    if case.format == "llvm":
        objection = native.objection(output.decode(errors="replace"))
        if objection and not native.objection(case.data.decode(errors="replace")):
            raise Fault("LLVM refuses the output", objection)
