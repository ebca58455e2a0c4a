"""Decoding the JSON that a client sends, and checking the objects that wrap calls and queries."""

import codecs
import re
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from worldstore.errors import Error, InvalidArguments, quote, suggest
from worldstore.server.failures import BadRequest

MAX_JSON_DEPTH = 64
_USUAL_DEPTH = 4

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_STEPS = bytes.maketrans(b'"[{]}', b"\x00\x01\x01\xff\xff")
_LONE_SURROGATE = re.compile(rb"\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]", re.IGNORECASE)
_BARE_NON_FINITE = re.compile(rb"[:,\[]\s*(NaN|-?Infinity)\s*[,\]}]")
_JSON_NAMES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    int: "a whole number",
    bool: "true or false",
    type(None): "null",
}

_decode = msgspec.json.Decoder().decode


def decode_json(body: bytes) -> Any:
    if len(body) > 2 * MAX_JSON_DEPTH and _is_too_deep(body):
        raise BadRequest("json_too_deep", f"The JSON is nested more than {MAX_JSON_DEPTH} deep.")
    try:
        return _decode(body.removeprefix(codecs.BOM_UTF8))
    except msgspec.ValidationError:
        raise InvalidArguments("out_of_range", "The JSON has a number that is too large for any type.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _malformed(body, error) from None


def decode_text(body: bytes) -> str:
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadRequest("invalid_utf8", f"Byte {error.start} of the body is not UTF-8.") from None


def check_fields(value: Any, types: Mapping[str, tuple[type, ...]], required: str) -> dict[str, Any]:
    """`value`, if it is an object with no fields but these, each of one of its `types`."""
    if type(value) is not dict:
        raise InvalidArguments("wrong_type", f"The body must be an object with {required!r}, not {quote(value)}.")
    for name, given in value.items():
        if name not in types:
            raise InvalidArguments("unknown_field", f"The body has no field {quote(name)}.", suggest(name, types))
        if type(given) not in types[name]:
            wanted = " or ".join(_JSON_NAMES[kind] for kind in types[name])
            raise InvalidArguments("wrong_type", f"{name} must be {wanted}, not {quote(given)}.")
    if required not in value:
        raise InvalidArguments("missing_field", f"The body needs the field {required!r}.")
    return value


def _is_too_deep(body: bytes) -> bool:
    """Told from the text, since walking the decoded values of a large batch would cost more than decoding them."""
    if body.count(b"[") + body.count(b"{") <= MAX_JSON_DEPTH:
        return False
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in body else body
    # Two quotes in a row change nothing, and without them most bodies are brackets alone, which peel off in layers.
    rest = structure = unescaped.translate(_DEPTH_STEPS, _NOT_STRUCTURE).replace(b"\0\0", b"")
    for _ in range(_USUAL_DEPTH):
        if not (rest := rest.replace(b"\x01\xff", b"")):
            return False
    steps = np.frombuffer(structure, np.int8)
    in_string = np.logical_xor.accumulate(steps == 0)
    return bool(np.cumsum(steps[~in_string], dtype=np.int32).max(initial=0) > MAX_JSON_DEPTH)


def _malformed(body: bytes, error: Exception) -> Error:
    decode_text(body)
    problem, hint = str(error).removeprefix("JSON is malformed: "), None
    if _LONE_SURROGATE.search(body.replace(b"\\\\", b"")):
        problem = "a string has a lone surrogate"
    elif found := _BARE_NON_FINITE.search(body):
        hint = f'Write {found[1].decode()} as the string "{found[1].decode()}".'
    return BadRequest("invalid_json", f"The body is not valid JSON: {problem}.", hint)
