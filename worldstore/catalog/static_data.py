"""A world's static tables: loaded from CSV once, and read-only from then on."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from worldstore.catalog.csv_table import CsvTable
from worldstore.declare import types as t
from worldstore.declare import values
from worldstore.declare.module import Module
from worldstore.declare.problems import Problems
from worldstore.declare.row_codec import RowCodec, write_error
from worldstore.declare.rows import StaticTable
from worldstore.declare.schema import TableSchema
from worldstore.errors import NotFound, quote, suggest

StaticRow = TypeVar("StaticRow", bound=StaticTable)


class StaticView(Generic[StaticRow]):
    """The rows of one static table, in the order of its file. Each read makes new rows, with lists of their own."""

    def __init__(self, schema: TableSchema, rows: Mapping[str, t.Cells]) -> None:
        self._schema = schema
        self._rows = rows
        self._codec = RowCodec(schema, {})
        self._groups: dict[tuple[int, ...], dict[t.Cells, list[t.Cells]]] = {}

    def __iter__(self) -> Iterator[StaticRow]:
        return map(self._codec.unpack, self._rows.values())

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and key in self._rows

    def find(self, key: str) -> StaticRow | None:
        """The row with this key, or `None`."""
        return self._codec.unpack(self._rows[key]) if key in self else None

    def get(self, key: str) -> StaticRow:
        """The row with this key. Raises `NotFound`."""
        row = self.find(key)
        if row is None:
            raise NotFound("unknown_key", f"{self._schema.name} has no key {quote(key)}.", suggest(key, self._rows))
        return row

    def where(self, /, **equal: Any) -> list[StaticRow]:
        """The rows whose fields have these values. The first search on a set of fields indexes it."""
        positions = self._schema.positions
        try:
            values.check_names(equal, positions, positions)
        except values.Mismatch as mismatch:
            raise write_error(mismatch, self._schema) from None
        columns = tuple(positions[name] for name in equal)
        wanted = tuple(map(self._codec.pack_field, columns, equal.values()))
        return list(map(self._codec.unpack, self._grouped_by(columns).get(wanted, ())))

    def _grouped_by(self, columns: tuple[int, ...]) -> dict[t.Cells, list[t.Cells]]:
        if columns not in self._groups:
            groups: dict[t.Cells, list[t.Cells]] = {}
            for cells in self._rows.values():
                groups.setdefault(tuple(cells[at] for at in columns), []).append(cells)
            self._groups[columns] = groups  # only when whole, since other threads may be reading
        return self._groups[columns]


class StaticData:
    """Every static table of a world. `table` is for world code; the attributes are the engine's own."""

    def __init__(self, schemas: Iterable[TableSchema], cells: dict[str, dict[str, t.Cells]]) -> None:
        self.cells = cells
        """The rows of each table by key, in the order of its file, by the table's SQL name."""
        self._views: dict[type, StaticView[Any]] = {}
        digest = hashlib.sha256()
        for schema in schemas:
            rows = cells[schema.name]
            self._views[schema.cls] = StaticView(schema, rows)
            digest.update(msgspec.msgpack.encode((schema.name, list(schema.positions), list(rows.values()))))
        self.hash = digest.hexdigest()
        """Changes with a value or the order of the rows, and never with how a file is saved."""

    def table(self, cls: type[StaticRow]) -> StaticView[StaticRow]:
        """The rows of the static table `cls`."""
        if not isinstance(cls, type) or cls not in self._views:
            name = getattr(cls, "__name__", cls)
            hint = suggest(name, [known.__name__ for known in self._views])
            raise NotFound("unknown_table", f"{quote(name)} is not a static table class of this world.", hint)
        return self._views[cls]


def load_static_data(module: Module, given: Mapping[str, dict[str, t.Cells]] | None = None) -> StaticData:
    """Read and check every static table whose rows are not `given`. Raises `InvalidWorld`, with absolute paths."""
    given = dict(given or {})
    schemas = [schema for schema in module.tables if schema.kind == "static"]
    problems = Problems()
    unread = [schema for schema in schemas if schema.name not in given]
    tables = [CsvTable(schema, path) for schema in unread if (path := _locate(schema, module.static_data, problems))]
    # A table that cannot be read has no keys, so that references to it are not all reported as well.
    keys = {table.schema.name: found for table in tables if (found := table.read_keys()) is not None}
    cells = {table.schema.name: table.read_cells(given | keys) for table in tables} | given
    problems.found += [problem for table in tables for problem in table.problems.found]
    problems.raise_if_any()
    return StaticData(schemas, cells)


def _locate(schema: TableSchema, folder: Path | None, problems: Problems) -> Path | None:
    """The table's file, or `None` if a problem was reported."""
    source = str(schema.source)
    if folder is None:
        message = f"There is no folder to read {quote(source)} from."
        problems.add(schema.cls, "no_static_data", message, "Pass static_data= to ws.Module.")
        return None
    path = folder.absolute() / source
    # `os.path` answers for a loop of links or an overlong name, where `Path` raises.
    if not source.isprintable() or not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        message = f"The source {quote(source)} is not a path inside {folder.absolute()}."
        problems.add(schema.cls, "invalid_source", message, "Put the file in that folder, and name it from there.")
        return None
    if not os.path.isfile(path):  # noqa: PTH113
        others = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.?sv"))
        problems.add(schema.cls, "missing_file", f"There is no file {path}.", suggest(source, others) or "Create it.")
        return None
    return path
