"""A fragment: the JSON in which an exporter lists what it derived from a model's source objects."""

import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta

from worldstore.errors import Diagnostic, Error, quote, suggest

INVALID_FRAGMENT = "invalid_fragment"
MAX_FRAGMENT_BYTES = 4 << 20
MAX_F32 = 3.4028234663852886e38

_Text: TypeAlias = Annotated[str, Meta(min_length=1)]
_Number: TypeAlias = Annotated[float, Meta(ge=-MAX_F32, le=MAX_F32)]


class MergeRefused(Error):
    """The fragment or the recipe is wrong, and nothing is merged."""

    status = 400

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(diagnostics[0].code, "\n".join(map(str, diagnostics)))
        self.diagnostics = list(diagnostics)


class _Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelled `sockets` must not pass for an export that has none, which would remove them all."""


class Socket(_Strict, frozen=True):
    key: _Text
    name: _Text
    node: _Text
    translation: tuple[_Number, _Number, _Number] | None = None
    rotation: tuple[_Number, _Number, _Number, _Number] | None = None
    scale: tuple[_Number, _Number, _Number] | None = None


class Event(_Strict, frozen=True):
    key: _Text
    clip: _Text
    time: Annotated[float, Meta(ge=0, le=MAX_F32)]
    event: _Text
    payload: dict[str, str] | None = None
    kind: Literal["Cosmetic", "Gameplay"] | None = None


class SourceFile(_Strict, frozen=True):
    tool: _Text
    file: str


class EditorData(_Strict, frozen=True):
    source: SourceFile | None = None
    preview_items: dict[_Text, _Text] | None = None


class Defaults(_Strict, frozen=True):
    profile_version: Literal[1, 2] = 1
    scale: Annotated[float, Meta(gt=0, le=MAX_F32)] = 1.0
    filter: Literal["Nearest", "Linear"] = "Nearest"


class Fragment(_Strict, frozen=True):
    tool: _Text
    id: str | None = None
    sockets: tuple[Socket, ...] = ()
    events: tuple[Event, ...] = ()
    editor: EditorData | None = None
    create_defaults: Defaults | None = None


_PARTS: dict[str, type[_Strict]] = {
    "$": Fragment,
    "$.sockets": Socket,
    "$.events": Event,
    "$.editor": EditorData,
    "$.editor.source": SourceFile,
    "$.create_defaults": Defaults,
}


def read_fragment(data: bytes, file: str) -> Fragment:
    """From UTF-8, UTF-16 or UTF-32. Raises `MergeRefused`."""
    if len(data) > MAX_FRAGMENT_BYTES:
        raise _refused(file, f"A fragment may have at most {MAX_FRAGMENT_BYTES >> 20} MiB.")
    try:
        document = json.loads(data, object_pairs_hook=_object)
        json.dumps(document, ensure_ascii=False).encode()  # finds lone surrogates
        fragment = msgspec.convert(document, Fragment)
        _check_unique((socket.key for socket in fragment.sockets), "Two sockets have the key")
        _check_unique((socket.name for socket in fragment.sockets), "Two sockets have the name")
        _check_unique((event.key for event in fragment.events), "Two events have the key")
    except json.JSONDecodeError as error:
        message = f"This is not JSON: {error.msg.removesuffix(' at')}."
        raise _refused(file, message, line=error.lineno, column=error.colno) from None
    except UnicodeError:
        raise _refused(file, "The text is not valid Unicode.", repair="Save the file as UTF-8.") from None
    except RecursionError:
        raise _refused(file, "The JSON is nested too deeply.") from None
    except msgspec.ValidationError as error:
        raise _misshapen(file, str(error)) from None
    except ValueError as error:
        raise _refused(file, f"{error}.") from None
    for index, socket in enumerate(fragment.sockets):
        if socket.rotation is not None and not any(socket.rotation):
            message, repair = "A rotation cannot be all zeros.", "For none, write [0, 0, 0, 1]."
            raise _refused(file, message, object=f"sockets[{index}].rotation", repair=repair)
    return fragment


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _check_unique((name for name, _ in pairs), "An object repeats the field")
    return dict(pairs)


def _check_unique(values: Iterable[str], problem: str) -> None:
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"{problem} {quote(value)}")
        seen.add(value)


def _misshapen(file: str, problem: str) -> MergeRefused:
    message, _, rest = problem.partition(" - at ")
    path = rest.removesuffix("`").rpartition("`")[2] or "$"
    unknown = re.search(r"unknown field `(.*)`", message)
    part = _PARTS.get(re.sub(r"\[\d+\]", "", path))
    repair = suggest(unknown[1], part.__struct_fields__) if unknown and part else None
    return _refused(file, f"{message}.", object=path[2:] or None, repair=repair)


def _refused(file: str, message: str, **details: Any) -> MergeRefused:
    return MergeRefused(Diagnostic(code=INVALID_FRAGMENT, file=file, message=message, **details))
