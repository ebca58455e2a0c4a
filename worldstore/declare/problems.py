"""Collects what is wrong with a world's declarations, so that all of it is reported at once."""

import inspect
import linecache
import re
from typing import Any

from worldstore.errors import Diagnostic, InvalidWorld


class Problems:
    def __init__(self) -> None:
        self.found: list[Diagnostic] = []

    def add(self, owner: Any, code: str, message: str, repair: str | None = None, *, field: str | None = None) -> None:
        """`owner` is the class or function at fault, and `field` its field or parameter."""
        file, line = place_of(owner, field)
        source = linecache.getline(file or "", line or 0).rstrip() or None
        name = getattr(owner, "__name__", type(owner).__name__)
        subject = f"{name}.{field}" if field else name
        self.found.append(
            Diagnostic(code=code, file=file, line=line, object=subject, message=message, repair=repair, source=source)
        )

    def raise_if_any(self) -> None:
        if self.found:
            raise InvalidWorld(self.found)


def place_of(owner: Any, field: str | None) -> tuple[str | None, int | None]:
    if code := getattr(inspect.unwrap(owner), "__code__", None):
        return code.co_filename, code.co_firstlineno
    declaration = getattr(owner, "__declaration__", None)
    if declaration is None:
        return None, None
    if field:
        linecache.checkcache(declaration.file)
        for number, text in enumerate(linecache.getlines(declaration.file)[declaration.line :], declaration.line + 1):
            if re.match(rf"\s+{re.escape(field)}\s*[:=]", text):
                return declaration.file, number
            if re.match(r"\s*class ", text):
                break
    return declaration.file, declaration.line
