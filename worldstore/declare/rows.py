"""The base classes of everything a world stores.

A class statement only records its options. They are checked when a `Module` is built, so that one mistake does not
hide the next.
"""

import copy
import re
import sys
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

import msgspec


@dataclass(frozen=True)
class Declaration:
    """A class's keywords, and where it was written."""

    options: dict[str, Any]
    file: str
    line: int


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class RowMeta(msgspec.StructMeta):
    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **options: Any) -> Any:
        frame = sys._getframe(1)
        kw_only = bool(options.pop("kw_only", False))
        namespace = {key: _fresh_default(key, value) for key, value in namespace.items()}
        namespace.setdefault("__module__", frame.f_globals.get("__name__"))  # for a class that is made by a call
        namespace["__declaration__"] = Declaration(options, frame.f_code.co_filename, frame.f_lineno)
        try:
            return super().__new__(cls, name, bases, namespace, frozen=True, kw_only=kw_only)
        except TypeError:
            # A field without a default follows one that has it, as after an auto-increment key.
            return super().__new__(cls, name, bases, namespace, frozen=True, kw_only=True)


def _fresh_default(name: str, value: Any) -> Any:
    if type(value) in (list, dict) and value and not name.startswith("_"):
        return msgspec.field(default_factory=partial(copy.deepcopy, value))
    return value


if TYPE_CHECKING:
    # Type checkers take msgspec.Struct for a mutable dataclass, and would refuse frozen subclasses of it.
    class Row(metaclass=RowMeta):
        __declaration__: ClassVar[Declaration]
        __struct_fields__: ClassVar[tuple[str, ...]]
else:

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


def snake_case(name: str) -> str:
    """`NPCState` gives `npc_state`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
