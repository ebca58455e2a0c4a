"""The base classes of everything a world stores.

A class statement only records its options. They are checked when a `Module` is built, so that one mistake does not
hide the next.
"""

import copy
import re
import sys
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, Any, ClassVar, NewType, TypeVar, dataclass_transform, get_origin

import msgspec

from worldstore.declare.lazy_annotations import annotations_in


@dataclass(frozen=True)
class Declaration:
    """A class's own keywords and annotations, and where it was written."""

    options: dict[str, Any]
    annotations: dict[str, Any]
    file: str
    line: int
    scope: dict[str, Any]
    """Its module's globals. By the time they are needed, `sys.modules` may hold another world's module of that name."""
    local_types: dict[str, Any]
    """The types that the class's own body, and a function around it, give a name to."""


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class RowMeta(msgspec.StructMeta):
    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **options: Any) -> Any:
        kw_only = bool(options.pop("kw_only", False))
        namespace = {"__module__": sys._getframe(1).f_globals.get("__name__"), **namespace}  # if made by a call
        # msgspec refuses a list or dict with items as a default, since all rows would share it.
        shared = {k: v for k, v in namespace.items() if type(v) in (list, dict) and v and not k.startswith("__")}
        body = namespace | {key: msgspec.field(default_factory=partial(copy.deepcopy, shared[key])) for key in shared}
        body["__declaration__"] = _declaration(options, namespace, sys._getframe(1))
        try:
            made: Any = super().__new__(cls, name, bases, body, frozen=True, kw_only=kw_only)
        except TypeError:
            # A field without a default follows one that has it, as after an auto-increment key.
            made = super().__new__(cls, name, bases, body, frozen=True, kw_only=True)
        for key in shared:
            if vars(made).get(key) is body[key]:  # no field after all, but a ClassVar
                setattr(made, key, shared[key])
        return made


def _declaration(options: dict[str, Any], namespace: dict[str, Any], frame: FrameType) -> Declaration:
    module, scope = namespace.get("__module__"), frame.f_globals
    if module != scope.get("__name__") and module in sys.modules:
        scope = vars(sys.modules[module])
    around = {} if frame.f_locals is frame.f_globals else frame.f_locals
    local_types = {
        name: value
        for name, value in (*around.items(), *namespace.items())
        if isinstance(value, type | NewType) or get_origin(value) is not None
    }
    return Declaration(options, annotations_in(namespace), frame.f_code.co_filename, frame.f_lineno, scope, local_types)


if TYPE_CHECKING:
    # Type checkers take msgspec.Struct for a mutable dataclass, and would refuse frozen subclasses of it.
    class Row(metaclass=RowMeta):
        __declaration__: ClassVar[Declaration]
        __struct_fields__: ClassVar[tuple[str, ...]]

    _Row = TypeVar("_Row", bound=Row)

    def replace(row: _Row, /, **fields: Any) -> _Row: ...

else:
    replace = msgspec.structs.replace

    class Row(msgspec.Struct, metaclass=RowMeta):
        """An immutable value with typed fields."""


class Record(Row):
    """A value nested in a column, an argument or a result."""


class Component(Row):
    """A table with at most one row per entity."""


class Table(Row):
    """A table with a `primary_key` of its own."""


class Singleton(Row):
    """A table of exactly one row, which starts as its defaults."""


class StaticTable(Row):
    """Read-only rows from the CSV file `source`, keyed by the column `key`."""


class Event(Row):
    """Something that happened. Events are only ever added."""


def declaration_of(cls: type[Row], name: str) -> Declaration | None:
    """That of the nearest class that annotates `name`."""
    declarations = (base.__declaration__ for base in cls.__mro__ if issubclass(base, Row))
    return next((declared for declared in declarations if name in declared.annotations), None)


def snake_case(name: str) -> str:
    """`NPCState` gives `npc_state`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
