"""A tree as text that parses back to an equal tree."""

import math
import re
from collections.abc import Sequence

from worldstore.ron import literals
from worldstore.ron.nodes import Char, List, Map, Name, Node, Scalar, Struct, Tuple

LINE_CHARACTERS = 100
INDENT = "    "
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t", "\0": "\\0"}


def write(node: Node, level: int = 0) -> str:
    """A bracket that does not fit on its line gets a line for each member."""
    inner = level + 1
    match node:
        case Scalar(value):
            return _scalar(value)
        case Char(value):
            return _text(value, "'")
        case Name(name):
            return _identifier(name)
        case List(items):
            return _bracket("[", [write(item, inner) for item in items], "]", level)
        case Map(entries):
            return _bracket("{", [f"{write(key, inner)}: {write(value, inner)}" for key, value in entries], "}", level)
        case Tuple(name, items):
            return _bracket(f"{_identifier(name)}(", [write(item, inner) for item in items], ")", level)
        case Struct(name, fields):
            members = [f"{_identifier(field.name)}: {write(value, inner)}" for field, value in fields]
            return _bracket(f"{_identifier(name)}(", members, ")", level)
    raise TypeError(f"{type(node).__name__} is not a RON node")


def _bracket(opening: str, members: Sequence[str], closing: str, level: int) -> str:
    line = f"{opening}{', '.join(members)}{closing}"
    if not members or ("\n" not in line and len(INDENT) * level + len(line) <= LINE_CHARACTERS):
        return line
    lines = "".join(f"{INDENT * (level + 1)}{member},\n" for member in members)
    return f"{opening}\n{lines}{INDENT * level}{closing}"


def _identifier(name: str | None) -> str:
    if name is None:
        return ""
    if not re.fullmatch(r"[\w.+-]+", name):
        raise ValueError(f"{name!r} cannot be a RON identifier")
    plain = re.fullmatch(r"[^\W\d]\w*", name) and name not in ("true", "false") and not literals.NUMBER.match(name)
    return name if plain else f"r#{name}"


def _scalar(value: bool | int | float | str | bytes) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case float() if math.isnan(value):
            return "NaN"
        case str():
            return _text(value, '"')
        case bytes():
            shown = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}" for byte in value)
            return f'b"{"".join(shown)}"'
    return repr(value)


def _text(value: str, quote: str) -> str:
    escapes = {**_ESCAPES, quote: f"\\{quote}"}
    shown = (escapes.get(c) or (c if c.isprintable() else f"\\u{{{ord(c):x}}}") for c in value)
    return f"{quote}{''.join(shown)}{quote}"
