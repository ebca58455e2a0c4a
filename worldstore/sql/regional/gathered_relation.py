"""A table of the whole cluster: the rows of every region, each with its region's number."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from worldstore.declare import types as t
from worldstore.sql.bounds import Filter
from worldstore.sql.regional.messages import Shape
from worldstore.sql.relations import Pinned, Pins, Relation
from worldstore.sql.tree import fold
from worldstore.tables.table import Table

OTHER: t.Type = t.BytesType()
"""Stands for every type but integers and text. The planner only needs to tell those."""


class Gathered(Relation):
    def __init__(self, shape: Shape) -> None:
        self.stored = shape.schema
        taken = "region" in map(fold, shape.schema.names)
        self.region_column = None if shape.static else "_region" if taken else "region"
        """A static table is the same everywhere, so it is read once, and has none. No field starts with `_`."""
        self._schema = (
            shape.schema.append(pa.field(self.region_column, pa.int32())) if self.region_column else self.stored
        )
        super().__init__(shape.name, {field.name: _kind(field.type) for field in self._schema})

    def empty(self) -> pa.Table:
        return self._schema.empty_table()

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        raise TypeError(f"The rows of {self.name} are in the regions")

    def union(self, parts: Mapping[int, pa.Table], columns: Sequence[str]) -> pa.Table:
        """`parts` are by region, and have at least those of `columns` that are stored."""
        tables = []
        for region, rows in parts.items():
            numbers = pa.array(np.full(len(rows), region, np.int32))
            tables.append(pa.table({name: numbers if name == self.region_column else rows[name] for name in columns}))
        return pa.concat_tables(tables) if tables else self.empty().select(columns)


def _kind(arrow: pa.DataType) -> t.Type:
    if pa.types.is_integer(arrow):
        return t.IntType(arrow.bit_width, signed=pa.types.is_signed_integer(arrow))
    return t.StrType() if arrow == pa.large_string() else OTHER
