"""Writing to the terminal. What a world holds is shown as text, and is never taken for markup or escapes."""

import re
import sys
from typing import Any

import msgspec

_CONTROLS = r"\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff"
_IN_A_LINE = re.compile(rf"[{_CONTROLS}\t\r\n]")
_IN_A_DOCUMENT = re.compile(rf"[{_CONTROLS}]|\r(?!\n)")
_SHORT_ESCAPES = {"\t": r"\t", "\r": r"\r", "\n": r"\n"}


def visible(text: str) -> str:
    """`text` on one line, with its control characters written as JSON would."""
    return _IN_A_LINE.sub(_escape, text)


def show(*lines: str, style: str | None = None) -> None:
    _write(sys.stdout, lines, style)


def warn(*lines: str, style: str | None = None) -> None:
    _write(sys.stderr, lines, style)


def show_json(value: Any) -> None:
    show_document(msgspec.json.encode(value))


def show_document(body: bytes) -> None:
    """JSON or CSV. A file or a pipe gets the exact bytes."""
    if sys.stdout.isatty():
        body = _IN_A_DOCUMENT.sub(_escape, body.decode(errors="replace")).encode()
    sys.stdout.flush()
    sys.stdout.buffer.write(body)
    sys.stdout.buffer.write(b"" if body.endswith(b"\n") else b"\n")
    sys.stdout.buffer.flush()


def _write(stream: Any, lines: tuple[str, ...], style: str | None) -> None:
    text = "".join(f"{visible(line)}\n" for line in lines)
    if style is not None and stream.isatty():
        from rich.console import Console

        Console(file=stream).out(text, style=style, highlight=False, end="")
    else:
        stream.write(text)
    stream.flush()


def _escape(found: re.Match[str]) -> str:
    return _SHORT_ESCAPES.get(found[0]) or f"\\u{ord(found[0]):04x}"
