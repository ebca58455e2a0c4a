"""A CSV file's bytes to text, in the encodings that editors and spreadsheets save."""

import codecs
import re
from pathlib import Path

MAX_FILE_BYTES = 32 << 20

_SAVE_AS_UTF8 = 'Save the file as "CSV UTF-8".'
# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8": (codecs.BOM_UTF8,),
}
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
# Western words are mostly ASCII. A run of other bytes is Cyrillic, Greek or an Asian script.
_OTHER_SCRIPT = re.compile(rb"[\x80-\x9f\xa1-\xff]{4}")


class Unreadable(Exception):
    """A fault that ends the reading of a file. `column` counts cells, from 1."""

    def __init__(self, code: str, message: str, repair: str, line: int | None = None, column: int | None = None):
        super().__init__(message)
        self.code = code
        self.message = message
        self.repair = repair
        self.line = line
        self.column = column


class BadCharacter(Unreadable):
    def __init__(self, message: str, repair: str, before: str) -> None:
        super().__init__("invalid_encoding", message, repair, before.count("\n") + 1)
        self.before = before
        """The text up to it."""


def read_text(path: Path) -> str:
    """The file's text, with no byte-order mark and with every line ended by a line feed alone."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        message = f"The file cannot be read: {error.strerror}."
        raise Unreadable("unreadable_file", message, "Check its permissions, or close it elsewhere.") from error
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable("too_large", f"The file is larger than {MAX_FILE_BYTES >> 20} MiB.", "Split the table.")
    if data.startswith(_WORKBOOK_MARKS):
        raise Unreadable("invalid_encoding", "This is a workbook or an archive, not CSV.", _SAVE_AS_UTF8)
    text = _line_feeds(_decode(data)).lstrip("\ufeff").removesuffix("\x1a")  # DOS ends a file with Ctrl-Z
    if control := _CONTROL.search(text):
        message = f"The control character {control[0]!r} does not belong in text."
        raise BadCharacter(message, 'Remove it, or save the file as "CSV UTF-8".', text[: control.start()])
    return text


def _decode(data: bytes) -> str:
    stated = _stated_encoding(data)
    encoding = stated or ("cp1252" if _is_windows_1252(data) else "utf-8")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        before = _line_feeds(data[: error.start].decode(encoding, "replace")).lstrip("\ufeff")
        expected = stated.upper() if stated else "UTF-8, and the file is not Windows-1252 either"
        message = f"The byte 0x{error.object[error.start]:02X} is not {expected}."
        raise BadCharacter(message, _SAVE_AS_UTF8, before) from None


def _stated_encoding(data: bytes) -> str | None:
    """The encoding that a byte-order mark shows, or the zero bytes of UTF-16 without one."""
    for encoding, marks in _MARKS.items():
        if data.startswith(marks):
            return encoding
    start = data[:64]
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) * 2 > len(high_bytes):
            return encoding
    return None


def _is_windows_1252(data: bytes) -> bool:
    """Nearly any bytes decode as Windows-1252, so it is refused where there is a sign of UTF-8 or another script."""
    return not data.isascii() and data.decode("utf-8", "ignore").isascii() and not _OTHER_SCRIPT.search(data)


def _line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
