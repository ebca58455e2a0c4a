"""What can be wrong with a model. The codes are stable, and docs/models.md lists them."""

import dataclasses
from enum import StrEnum
from pathlib import Path

from worldstore import ron
from worldstore.errors import Diagnostic, Severity, printable

MAX_FINDINGS = 100
EXPORT_AGAIN = "Export the model again, as binary glTF 2.0 (.glb)."


class Code(StrEnum):
    NOT_GLB = "MODEL001"
    TRUNCATED = "MODEL002"
    INVALID_GLTF = "MODEL003"
    EXTERNAL_DATA = "MODEL004"
    MORPH_TARGETS = "MODEL005"
    UNKNOWN_EXTENSION = "MODEL006"
    TOO_MANY_NODES = "MODEL007"
    TOO_LARGE = "MODEL008"
    INVALID_CLIP = "MODEL009"
    UNREADABLE = "MODEL010"
    INVALID_ID = "MODEL011"
    STRAY_FILE = "MODEL012"
    INVALID_RECIPE = "MODEL015"
    MISSPELT_FIELD = "MODEL016"
    DUPLICATE_NAME = "MODEL017"
    MISSING_NODE = "MODEL018"
    MISSING_CLIP = "MODEL019"
    INVALID_GRAPH = "MODEL020"
    EVENT_OUTSIDE_CLIP = "MODEL026"


class Fault(Exception):
    """Gives up on one object of a model. `at` is its place in the recipe, or `None` if it is in the GLB."""

    def __init__(self, code: Code, message: str, repair: str = EXPORT_AGAIN, at: ron.Node | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.repair, self.at = code, message, repair, at


class Findings:
    """The diagnostics of one model. `with findings.about("clip/walk"):` reports a `Fault`, and goes on after it."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._objects: list[str | None] = []
        self.found: list[Diagnostic] = []
        self.errors = 0

    def about(self, object: str | None) -> "Findings":
        self._objects.append(object)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Fault):
            self.add(error)
        self._objects.pop()
        return isinstance(error, Fault)

    def add(self, fault: Fault, object: str | None = None, severity: Severity = "error") -> None:
        code, at = fault.code.value, fault.at
        if at is None:
            found = Diagnostic(code=code, file=str(self._file), message=fault.message, repair=fault.repair)
        else:
            found = at.source.diagnose(at.start, code, fault.message, fault.repair)
        object = object or (self._objects[-1] if self._objects else None)
        self.include(dataclasses.replace(found, severity=severity, object=object and printable(object)))

    def include(self, found: Diagnostic) -> None:
        self.errors += found.severity == "error"
        # Warnings must not crowd out the error that refuses the model.
        if (self.errors if found.severity == "error" else len(self.found) + 1) <= MAX_FINDINGS:
            self.found.append(found)
