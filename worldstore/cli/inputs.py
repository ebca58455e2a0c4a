"""Turns the words of a command line into a request, before any world is opened or asked."""

import re
import sys
from collections.abc import Sequence
from typing import Any

from typer import BadParameter

from worldstore.declare.json_form import float_to_json
from worldstore.engine.idempotency import RequestKey
from worldstore.errors import Error, quote, suggest
from worldstore.server.json_input import decode_json, decode_text

_SPAWN_OPTIONS = ("--patch", "--count", "--world", "--data", "--url", "--token", "--json", "--help")
_NAMED = re.compile(r"(\w+)=(.*)", re.DOTALL)


def or_stdin(word: str) -> str:
    return decode_text(sys.stdin.buffer.read()) if word == "-" else word


def text(word: str) -> str:
    """Refuses bytes that are not UTF-8, which Python passes on as lone surrogates."""
    return decode_text(_bytes(word))


def json(word: str) -> Any:
    try:
        return decode_json(_bytes(word))
    except Error as error:
        error.hint = error.hint or """Put JSON in single quotes, as in '{"amount": 3}'."""
        raise


def key(word: str | None) -> str | None:
    """Checked here, since a header cannot carry every string, and loses the spaces around it."""
    return None if word is None else RequestKey(word.strip(" "), b"").key


def spawn_arguments(archetype: str, at: Sequence[str], patch: str | None, count: int) -> dict[str, Any]:
    for word in (archetype, *at):
        if word.startswith("--"):
            raise BadParameter(f"There is no option {quote(word)}. {suggest(word, _SPAWN_OPTIONS)}")
    return {
        "archetype": text(archetype),
        "at": [_coordinate(word) for word in at] or None,
        "patch": None if patch is None else json(patch),
        "count": count,
    }


def query_parameters(query: str, words: Sequence[str]) -> list[Any] | dict[str, Any] | None:
    """`a=1` is a name and a value only where the query has `$a`, so that other text may hold an equals sign."""
    found = [_NAMED.fullmatch(text(word)) for word in words]
    if not any(pair and re.search(rf"\${pair[1]}\b", query, re.IGNORECASE) for pair in found):
        return [_json_or_text(word) for word in words] or None
    named = {pair[1]: _json_or_text(pair[2]) for pair in found if pair}
    if len(named) < len(words):
        raise BadParameter("Give each parameter once, as NAME=VALUE.", param_hint="--param")
    return named


def _coordinate(word: str) -> float | str:
    try:
        return float_to_json(float(word))
    except ValueError:
        raise BadParameter(f"{quote(word)} is not a number.", param_hint="a coordinate") from None


def _json_or_text(word: str) -> Any:
    try:
        return decode_json(_bytes(word))
    except Error:
        return word


def _bytes(word: str) -> bytes:
    return word.encode("utf-8", sys.getfilesystemencodeerrors())
