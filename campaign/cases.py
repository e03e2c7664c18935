"""A case is one input with all that is needed to try it again."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

SUFFIXES = {"llvm": ".ll", "ami": ".ami", "pipeline": ".txt", "yaml": ".yaml"}
_VERSION = 1


@dataclass(frozen=True)
class Case:
    kind: str
    text: str
    pipeline: str = "default"
    policy: str = "precise"
    format: str = "llvm"

    @property
    def data(self) -> bytes:
        return self.text.encode("utf-8", "surrogateescape")

    @property
    def file_name(self) -> str:
        return f"input{SUFFIXES[self.format]}"

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.file_name).write_bytes(self.data)
        fields = {key: value for key, value in asdict(self).items() if key != "text"}
        (folder / "case.json").write_text(json.dumps({"version": _VERSION, **fields}, indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Case:
        fields = json.loads((folder / "case.json").read_bytes())
        data = (folder / f"input{SUFFIXES[fields['format']]}").read_bytes()
        text = data.decode("utf-8", "surrogateescape")
        return cls(fields["kind"], text, fields["pipeline"], fields["policy"], fields["format"])


class Fault(Exception):
    """passmgr did wrong. Two faults with one `symptom` are taken for the same while a case is reduced."""

    def __init__(self, symptom: str, details: str = "") -> None:
        super().__init__(symptom, details)
        self.symptom = symptom
        self.details = details

    def __str__(self) -> str:
        return f"{self.symptom}\n{self.details}".rstrip()


class Unusable(Exception):
    """The case can show nothing, as when the program does not finish before it is optimised."""
