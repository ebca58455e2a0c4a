"""Numbers, strings and characters. Each reader takes an offset, and gives a value and the offset after it."""

import math
import re

from worldstore.ron.source import Source

MAX_NUMBER_CHARACTERS = 1000

NUMBER = re.compile(
    r"""(?P<sign>[+-]?)(?:
        (?P<based>0x[0-9a-fA-F][0-9a-fA-F_]*+|0o[0-7][0-7_]*+|0b[01][01_]*+)
      | (?P<whole>[0-9][0-9_]*+)(?![.eEf])
      | (?P<real>inf|NaN|(?:[0-9][0-9_]*+(?:\.(?:[0-9][0-9_]*+)?)?|\.[0-9][0-9_]*+)(?:[eE][+-]?_*+[0-9][0-9_]*+)?)
    )(?P<suffix>(?(real)f(?:32|64)|[iu](?:8|16|32|64|128)))?(?![\w.])""",
    re.VERBOSE,
)
QUOTED_START = re.compile(r"""(?P<bytes>b?)(?:r(?P<fence>\#*+)"|(?P<quote>["']))""")

_BODY = {quote: re.compile(rf"(?:[^\\{quote}]++|\\.)*+", re.DOTALL) for quote in "\"'"}
_ESCAPE = re.compile(
    r"\\(?:x(?P<byte>[0-9a-fA-F]{2})|u\{(?P<braced>[0-9a-fA-F]{1,6})\}|(?P<units>u[0-9a-fA-F]{4}"
    r"(?:\\u[0-9a-fA-F]{4})*+)|(?P<plain>.))",
    re.DOTALL,
)
_PLAIN_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "\0", "b": "\b", "f": "\f", **{c: c for c in "\\\"'"}}
_MAX_F32 = 2.0**128 - 2.0**103
"""The smallest number that rounds to infinity."""


def number(source: Source, found: re.Match[str]) -> int | float:
    if found.end() - found.start() > MAX_NUMBER_CHARACTERS:
        message = f"A number may have at most {MAX_NUMBER_CHARACTERS} characters."
        raise source.error(found.start(), "too_large", message, "Shorten it.")
    sign, suffix = found["sign"], found["suffix"]
    value: int | float
    if real := found["real"]:
        value = float(sign + real.replace("_", ""))
        fits = real in ("inf", "NaN") or abs(value) < (_MAX_F32 if suffix == "f32" else math.inf)
    else:
        value = int(sign + (found["based"] or found["whole"]).replace("_", ""), 0 if found["based"] else 10)
        bits, signed = (int(suffix[1:]), suffix[0] == "i") if suffix else (128, value < 0)
        fits = -(signed << bits - 1) <= value < 1 << bits - signed
    if not fits:
        message = f"The number does not fit in {suffix or ('f64' if real else '128 bits')}."
        raise source.error(found.start(), "out_of_range", message, "Use a smaller number.")
    return value


def quoted(source: Source, start: re.Match[str]) -> tuple[str | bytes, int]:
    """A string, a character or their byte forms, raw or not. The caller checks a character's length."""
    text, quote = source.text, start["quote"]
    if quote is None:
        closing = '"' + start["fence"]
        end = text.find(closing, start.end())
    else:
        closing, body = quote, _BODY[quote].match(text, start.end())
        end = body.end() if body and text.startswith(quote, body.end()) else -1
    if end < 0:
        raise source.error(start.start(), "syntax_error", "This quote is never closed.", f"Add {closing} at its end.")
    try:
        data = text[start.end() : end].encode() if quote is None else _unescape(source, start.end(), end)
        return data if start["bytes"] else data.decode(), end + len(closing)
    except UnicodeError:
        repair = r'Write a character as \u{e9}, or use a byte string: b"...".'
        raise source.error(start.start(), "invalid_escape", "The text is not valid Unicode.", repair) from None


def _unescape(source: Source, start: int, end: int) -> bytes:
    """As bytes, because `\\xc3\\xa9` in a string is one character."""
    parts, text = [], source.text
    for escape in _ESCAPE.finditer(text, start, end):
        parts.append(text[start : escape.start()].encode())
        start = escape.end()
        if escape["byte"]:
            parts.append(bytes.fromhex(escape["byte"]))
        elif escape["units"]:  # the older form, in UTF-16 units
            parts.append(bytes.fromhex(escape[0].replace("\\u", "")).decode("utf-16-be").encode())
        elif escape["braced"] and int(escape["braced"], 16) <= 0x10FFFF:
            parts.append(chr(int(escape["braced"], 16)).encode())
        elif escape["plain"] in _PLAIN_ESCAPES:
            parts.append(_PLAIN_ESCAPES[escape["plain"]].encode())
        else:
            repair = 'Write a backslash twice, or use a raw string: r"...".'
            raise source.error(escape.start(), "invalid_escape", f"{escape[0]!r} is not an escape.", repair)
    return b"".join([*parts, text[start:end].encode()])
