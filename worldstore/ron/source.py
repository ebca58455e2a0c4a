"""A document's text, and places in it."""

import codecs
import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path

from worldstore.errors import Diagnostic, Error, Severity

MAX_BYTES = 4 << 20
MAX_SHOWN_CHARACTERS = 200

# UTF-32's little-endian mark starts with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class RonError(Error):
    """The text is not RON, or passes a limit."""

    status = 400

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic.code, str(diagnostic))
        self.diagnostic = diagnostic


class Source:
    """Line ends are `\\n` here, whatever they were on disk. Lines and columns count characters, from 1."""

    def __init__(self, text: str, file: str | None = None) -> None:
        self.file = file
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        if len(self.text) > MAX_BYTES:
            raise _too_large(file)

    @classmethod
    def of_file(cls, path: Path) -> "Source":
        return cls.of_bytes(read_bytes(path), str(path))

    @classmethod
    def of_bytes(cls, data: bytes, file: str | None = None) -> "Source":
        if len(data) > MAX_BYTES:
            raise _too_large(file)
        encoding = encoding_of(data)
        try:
            return cls(data.decode(encoding), file)
        except UnicodeDecodeError as error:
            offset = len(cls(data[: error.start].decode(encoding, "replace")).text)
            shown = cls(data.decode(encoding, "replace"), file)
            message = f"This is not {encoding[:6].upper()} text."
            raise shown.error(offset, "invalid_encoding", message, "Save the file as UTF-8.") from None

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    def place(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def diagnose(
        self, offset: int, code: str, message: str, repair: str | None = None, severity: Severity = "error"
    ) -> Diagnostic:
        line, column = self.place(offset)
        start = offset - column + 1
        shown = self.text[start : start + MAX_SHOWN_CHARACTERS].partition("\n")[0]
        return Diagnostic(
            severity=severity,
            code=code,
            file=self.file,
            line=line,
            column=column,
            message=message,
            repair=repair,
            source=shown,
        )

    def error(self, offset: int, code: str, message: str, repair: str | None = None) -> RonError:
        return RonError(self.diagnose(offset, code, message, repair))


def read_bytes(path: Path) -> bytes:
    """At most one byte more than a document may have."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        message = f"The file cannot be read: {error.strerror}."
        raise RonError(Diagnostic(code="unreadable_file", file=str(path), message=message)) from error


def encoding_of(data: bytes) -> str:
    """A codec that keeps a byte-order mark as a character, so that encoding the text gives `data` again."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # A document starts with an ASCII character, so a zero beside it gives UTF-16 away.
    return "utf-16-be" if data[:1] == b"\0" else "utf-16-le" if data[1:2] == b"\0" else "utf-8"


def _too_large(file: str | None) -> RonError:
    message = f"A RON document may have at most {MAX_BYTES >> 20} MiB."
    return RonError(Diagnostic(code="too_large", file=file, line=1, column=1, message=message, repair="Split it."))
