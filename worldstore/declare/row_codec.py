"""Whole rows to cells and back, compiled for one class."""

import keyword
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, NoReturn

from worldstore.declare import json_form, values
from worldstore.declare import types as t
from worldstore.declare.codegen import compile_functions, source_of, tuple_of
from worldstore.declare.schema import CHUNK_BIAS, SPACE_COUNT, TableSchema
from worldstore.declare.values import Convert, Mismatch, StaticKeys
from worldstore.errors import Error, InvalidArguments, ReducerFailed, quote

_BUGS = ("wrong_type", "unknown_field")


class RowCodec:
    """`pack` and `patch` check all that can be checked within one row, and raise an `Error`."""

    pack: Callable[[Any], t.Cells]
    unpack: Callable[[t.Cells], Any]
    patch: Callable[[t.Cells, Mapping[str, Any]], t.Cells]
    """The cells with some fields changed."""

    def __init__(self, schema: TableSchema, keys: StaticKeys) -> None:
        self.schema = schema
        self.packers = [_column_packer(schema, at, keys) for at in range(len(schema.fields))]
        self.unpackers = [values.unpacker(field.type) for field in schema.fields]
        self._keys = keys
        self.scope: dict[str, Any] = {
            "cls": schema.cls,
            **{f"unpack{at}": unpack for at, unpack in enumerate(self.unpackers)},
        }
        self.scope |= {"Mismatch": Mismatch, "fail": self._fail, "unknown": self.position}
        self.scope |= {f"pack{at}": pack for at, pack in enumerate(self.packers)}
        scope = compile_functions(f"{schema.name} rows", source_of(schema, "rows", self._source), dict(self.scope))
        self.pack, self.unpack, self.patch = scope["pack"], scope["unpack"], scope["patch"]

    @cached_property
    def to_json(self) -> Convert:
        return json_form.writer(self.schema.record)

    @cached_property
    def _parsers(self) -> dict[str, Convert]:
        return {field.name: json_form.parser(field.type, self._keys) for field in self.schema.fields}

    def pack_field(self, position: int, value: Any) -> t.Cell:
        try:
            return self.packers[position](value)
        except Mismatch as mismatch:
            self._fail(mismatch, position)

    def parse_fields(self, fields: Any) -> dict[str, Any]:
        """Python values for the JSON form of some fields. Raises `Mismatch`."""
        if not isinstance(fields, dict):
            raise values.wrong_type("an object of fields", fields)
        values.check_names(fields, self._parsers, self._parsers)
        cells = values.convert_each(fields, [self._parsers[name] for name in fields], fields.values())
        positions = self.schema.positions
        return {name: self.unpackers[positions[name]](cell) for name, cell in zip(fields, cells, strict=True)}

    def _fail(self, mismatch: Mismatch, position: int) -> NoReturn:
        raise write_error(mismatch.inside(self.schema.fields[position].name), self.schema) from None

    def position(self, name: str) -> int:
        try:
            values.check_names([name], self.schema.positions, self.schema.positions)
        except Mismatch as mismatch:
            raise write_error(mismatch, self.schema) from None
        return self.schema.positions[name]

    def constructor(self, cells: Iterable[str]) -> str:
        """Source that makes a row of these expressions for its cells, given the globals `scope`."""
        arguments = []
        for at, (field, cell) in enumerate(zip(self.schema.fields, cells, strict=True)):
            value = cell if self.unpackers[at] is values.same else f"unpack{at}({cell})"
            positional = at < len(getattr(self.schema.cls, "__match_args__", ()))
            arguments.append(value if positional else f"**{{{field.name!r}: {value}}}")
        return f"cls({', '.join(arguments)})"

    def _source(self) -> str:
        fields = self.schema.fields
        cells = tuple_of(f"c{at}" for at in range(len(fields)))
        patch = ["def patch(cells, fields):", f" {cells} = cells", " for name in fields:", "  if False: pass"]
        for at, field in enumerate(fields):
            patch += [f"  elif name == {field.name!r}:", f"   c{at} = fields[name]"]
            patch += [f"   {line}" for line in self._check(at)]
        unpack = [
            "def unpack(cells):",
            f" {cells} = cells",
            f" return {self.constructor(f'c{at}' for at in range(len(fields)))}",
        ]
        return "\n".join(
            ["def pack(row):", self.packing(" "), *patch, "  else: unknown(name)", f" return {cells}", *unpack]
        )

    def packing(self, indent: str) -> str:
        """Source for the body of a function that gives the cells of `row`, given the globals `scope`."""
        fields = self.schema.fields
        lines = [
            line for at, field in enumerate(fields) for line in (f"c{at} = {_attribute(field.name)}", *self._check(at))
        ]
        return "\n".join(
            indent + line for line in (*lines, f"return {tuple_of(f'c{at}' for at in range(len(fields)))}")
        )

    def _check(self, at: int) -> list[str]:
        return [
            f"if not ({self._quick_test(at)}):",
            f" try: c{at} = pack{at}(c{at})",
            f" except Mismatch as mismatch: fail(mismatch, {at})",
        ]

    def _quick_test(self, at: int) -> str:
        test = values.already_a_cell(self.schema.fields[at].type, f"c{at}")
        if bounds := column_bounds(self.schema, at):
            return f"{test} and {bounds[0]!r} <= c{at} < {bounds[1]!r}"
        return f"{test} and c{at} == c{at}" if at in self.schema.ordered_columns else test


def _attribute(name: str) -> str:
    """A class that is made by a call can have a field called `def`."""
    return f"row.{name}" if not keyword.iskeyword(name) else f"getattr(row, {name!r})"


def write_error(mismatch: Mismatch, schema: TableSchema) -> Error:
    """A wrong type is the reducer's own bug. A value out of range nearly always came from the caller."""
    name = schema.cls.__name__
    bug = mismatch.code in _BUGS
    error = (
        mismatch.as_error(ReducerFailed, name, "invalid_value") if bug else mismatch.as_error(InvalidArguments, name)
    )
    return error._quoting(schema.name, f"{name}{mismatch.path}: {mismatch.vague}.")


def column_bounds(schema: TableSchema, position: int) -> tuple[float, float] | None:
    """The half-open range of a coordinate or a space number."""
    spatial = schema.spatial
    if spatial and position in spatial.axes:
        return -CHUNK_BIAS * spatial.chunk_size, CHUNK_BIAS * spatial.chunk_size
    return (0, SPACE_COUNT) if spatial and position == spatial.space else None


def out_of_bounds(value: float, bounds: tuple[float, float]) -> Mismatch:
    problem = f"is not a finite number from {bounds[0]:.0f} to below {bounds[1]:.0f}"
    return Mismatch(f"{quote(value)} {problem}", None, "invalid_coordinate", f"the value {problem}")


def unordered() -> Mismatch:
    return Mismatch("NaN has no order, so it cannot be in a key or an index", code="out_of_range")


def _column_packer(schema: TableSchema, position: int, keys: StaticKeys) -> Convert:
    pack = values.packer(schema.fields[position].type, keys)
    bounds = column_bounds(schema, position)

    def pack_bounded(value: Any) -> t.Cell:
        cell = pack(value)
        if bounds and not bounds[0] <= cell < bounds[1]:
            raise out_of_bounds(cell, bounds)
        if isinstance(cell, float) and math.isnan(cell):
            raise unordered()
        return cell

    return pack_bounded if bounds or position in schema.ordered_columns else pack
