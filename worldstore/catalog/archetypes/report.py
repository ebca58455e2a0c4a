"""Where things were written, and what is wrong there."""

import dataclasses
import linecache
from dataclasses import dataclass
from typing import TypeAlias

from worldstore import ron
from worldstore.errors import Diagnostic, Severity


@dataclass(frozen=True)
class CodePlace:
    file: str | None
    line: int | None


Place: TypeAlias = ron.Node | CodePlace


class Abandoned(Exception):
    """Gives up on one value, whose fault has been reported. Whoever catches it goes on with the next."""


class Wrong(Abandoned):
    """The same, with a fault that has yet to be reported."""

    def __init__(self, place: Place, code: str, message: str, repair: str | None) -> None:
        super().__init__(message)
        self.details = (place, code, message, repair)


def locate(place: Place) -> tuple[str | None, int | None, int | None]:
    """The file, line and column."""
    if isinstance(place, CodePlace):
        return place.file, place.line, None
    return place.source.file, place.line, place.column


class Report:
    def __init__(self) -> None:
        self.found: dict[tuple[object, ...], Diagnostic] = {}
        self.subject: str | None = None
        """The archetype that is being worked on."""
        self.errors = 0

    def add(self, place: Place, code: str, message: str, repair: str | None, severity: Severity = "error") -> None:
        if isinstance(place, CodePlace):
            text = linecache.getline(place.file or "", place.line or 0).rstrip() or None
            found = Diagnostic(
                severity=severity,
                code=code,
                file=place.file,
                line=place.line,
                message=message,
                repair=repair,
                source=text,
            )
        else:
            found = place.source.diagnose(place.start, code, message, repair, severity)
        self.include(dataclasses.replace(found, object=self.subject))

    def include(self, found: Diagnostic) -> None:
        """A fault that many archetypes inherit, or that one loop makes many times, is listed once."""
        self.errors += found.severity == "error"
        self.found.setdefault((found.file, found.line, found.column, found.code, found.message), found)

    def __enter__(self) -> None:
        """Catches `Abandoned`, and reports it if it is a `Wrong`."""

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Wrong):
            self.add(*error.details)
        return isinstance(error, Abandoned)
