"""Bringing a recipe's values in line with an export's, with the fewest edits."""

import struct
from collections.abc import Mapping
from typing import TypeAlias

from worldstore.catalog.models.merging_fragment import MAX_F32, Event, Socket
from worldstore.ron import Map, Name, Node, Scalar, Struct, Tuple
from worldstore.ron.editing import Editor

Fields: TypeAlias = Mapping[str, Node]


def _numbers(*values: float) -> Tuple:
    return Tuple(None, [Scalar(value + 0.0) for value in values])  # -0.0 becomes 0.0


_DEFAULTS: Fields = {
    "translation": _numbers(0, 0, 0),
    "rotation": _numbers(0, 0, 0, 1),
    "scale": _numbers(1, 1, 1),
    "payload": Map([]),
    "kind": Name("Cosmetic"),
}
"""What a field of a socket or an event is when it is left out."""


def socket_fields(socket: Socket) -> Fields:
    """Every field that an export owns. An entry's other fields are never touched."""
    given = {"translation": socket.translation, "rotation": socket.rotation, "scale": socket.scale}
    offset = {name: _DEFAULTS[name] if values is None else _numbers(*values) for name, values in given.items()}
    return {"node": Scalar(socket.node), **offset}


def event_fields(event: Event) -> Fields:
    return {
        "clip": Scalar(event.clip),
        "time": Scalar(event.time + 0.0),
        "event": Scalar(event.event),
        "payload": Map([(Scalar(name), Scalar(value)) for name, value in (event.payload or {}).items()]),
        "kind": Name(event.kind) if event.kind else _DEFAULTS["kind"],
    }


def new_struct(fields: Fields, name: str | None = None) -> Struct:
    return Struct(name, [(Name(field), value) for field, value in fields.items()])


def new_entry(key: str, fields: Fields) -> Struct:
    given = {name: value for name, value in fields.items() if not _is_default(name, value)}
    return new_struct({**given, "origin": new_struct({"key": Scalar(key)}, "Export")})


def plain(node: Node) -> Node:
    """`x` for `Some(x)`."""
    return node.items[0] if isinstance(node, Tuple) and node.name == "Some" and len(node.items) == 1 else node


def fields_of(node: Node) -> dict[str, Node]:
    return {name.name: value for name, value in node.fields} if isinstance(node, Struct) else {}


def text_of(node: Node | None) -> str | None:
    return node.value if isinstance(node, Scalar) and isinstance(node.value, str) else None


def number_of(node: Node | None) -> float | None:
    """None for anything but a number that a 32-bit float can hold."""
    if isinstance(node, Scalar) and isinstance(node.value, int | float) and not isinstance(node.value, bool):
        return float(node.value) if abs(node.value) <= MAX_F32 else None
    return None


def same(old: Node, new: Node) -> bool:
    """Numbers are compared as the 32-bit floats that glTF holds, so `0.1` is also `0.10000000149`."""
    old = plain(old)
    if (one := number_of(old)) is not None and (other := number_of(new)) is not None:
        return struct.unpack("f", struct.pack("f", one)) == struct.unpack("f", struct.pack("f", other))
    if isinstance(old, Tuple) and isinstance(new, Tuple) and len(old.items) == len(new.items):
        return old.name == new.name and all(map(same, old.items, new.items))
    return old == new


def differing(entry: Node, wanted: Fields) -> list[str]:
    found = fields_of(entry)
    return [
        name
        for name, value in wanted.items()
        if not (same(found[name], value) if name in found else _is_default(name, value))
    ]


def update(editor: Editor, entry: Struct, wanted: Fields) -> None:
    found = fields_of(entry)
    for name in differing(entry, wanted):
        if name not in found:
            editor.append(entry, Name(name), wanted[name])
        elif _is_default(name, wanted[name]):
            editor.remove(entry, found[name])
        else:
            _assign(editor, plain(found[name]), wanted[name])


def _assign(editor: Editor, old: Node, new: Node) -> None:
    if isinstance(old, Tuple) and isinstance(new, Tuple) and (old.name, len(old.items)) == (new.name, len(new.items)):
        for item, value in zip(old.items, new.items, strict=True):
            _assign(editor, item, value)
    elif isinstance(old, Map) and isinstance(new, Map):
        wanted = dict(new.entries)
        for key, value in old.entries:
            if key not in wanted:
                editor.remove(old, value)
            elif value != (given := wanted.pop(key)):
                editor.replace(value, given)
        for key, value in wanted.items():
            editor.append(old, key, value)
    elif not same(old, new):
        editor.replace(old, new)


def _is_default(name: str, value: Node) -> bool:
    return name in _DEFAULTS and same(_DEFAULTS[name], value)
