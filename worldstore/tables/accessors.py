"""Reading and writing one row, compiled for one table: this is the inner loop of every call."""

from collections.abc import Container, Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from worldstore.declare import arrow_form
from worldstore.declare.codegen import compile_functions, source_of, tuple_of
from worldstore.declare.types import Cell
from worldstore.tables.row_map import BLOCK_BITS, BLOCK_MASK, RowMap

if TYPE_CHECKING:
    from worldstore.tables.table import Table

_SOURCE = """
def read(key):
    row = {locate}
    if row < 0: return None
    {views} = pages[row >> {bits}].views
    row &= {mask}
    return {read}

def fetch(key):
    row = {locate}
    if row < 0: return None
    {views} = pages[row >> {bits}].views
    row &= {mask}
    return {construct}

def has(key):
    return {locate} >= 0

def pack_over(key, row):
    if {locate} < 0: return None
{packing}

def read_row(row):
    {views} = pages[row >> {bits}].views
    row &= {mask}
    return {read}

def write_row(row, cells):
{write}

def put(key, cells):
    row = {locate}
    if row < 0 or cells is None: return put_slowly(key, cells)
{write}
"""

_DIFFERENCES = """
def differences(pending, found):
    sifted = False
    for key, cells in pending.items():
        row = {locate}
        if row >= 0:
            {views} = pages[row >> {bits}].views
            row &= {mask}
            before = {read}
            # Equal cells can still differ by the sign of a zero.
            if before == cells and encode(before) == encode(cells): continue
            if {sift_before}: sifted = True
        elif cells is None: continue
        if {sift_after}: sifted = True
        found.append(({id}, key, cells))
    return sifted
"""

_WRITE = """
    page = pages[row >> {bits}]
    if page.pins: page = writable(row >> {bits})
    {views} = page.views
    {cells} = cells
    row &= {mask}
"""


Sieve = Mapping[int | None, Container[Cell]]
"""Values to look out for, by field, or under `None` for the key. The containers may change."""


def compile_accessors(table: "Table") -> dict[str, Any]:
    """The functions of `_SOURCE`, by name. Its `put` keeps up no index."""

    def write() -> str:
        return _SOURCE.format(**_parts(table), packing=table.codec.packing("    "))

    source = source_of(table.schema, ("accessors", table.pages.bits), write)
    return compile_functions(f"{table.schema.name} accessors", source, _scope(table))


def compile_differences(table: "Table", sieve: Sieve | None) -> Any:
    """Without a sieve, every change is caught."""

    def write() -> str:
        fields = [field for field in sieve or () if field is not None]
        before = [f"before[{field}] in sieve{field}" for field in fields]
        after = [f"cells is not None and cells[{field}] in sieve{field}" for field in fields]
        after += ["True"] if sieve is None else ["key in sieveNone"] * (None in sieve)
        tests = {"sift_before": " or ".join(before) or "False", "sift_after": " or ".join(after) or "False"}
        return _DIFFERENCES.format(**_parts(table), **tests)

    # Clients choose the sieves, so only the empty one, which every table starts with, is kept.
    source = source_of(table.schema, ("differences", table.pages.bits, table.id), write) if sieve == {} else write()
    scope = _scope(table) | {f"sieve{field}": values for field, values in (sieve or {}).items()}
    return compile_functions(f"{table.schema.name} differences", source, scope)["differences"]


def _scope(table: "Table") -> dict[str, Any]:
    """The globals of the compiled functions."""
    pages = table.pages
    scope: dict[str, Any] = {"pages": pages.list, "writable": pages.writable, "put_slowly": table.put_and_index}
    scope |= {**table.codec.scope, "encode": msgspec.msgpack.encode}
    if isinstance(table.rows, RowMap):
        return scope | {"row_map": table.rows, "start_of": table.rows.starts.get}
    return scope | {"row_of": table.rows.get}


def _parts(table: "Table") -> dict[str, Any]:
    """The text for the gaps in their source."""
    schema, pages = table.schema, table.pages
    columns = range(table.first_field, table.first_field + len(schema.fields))
    if isinstance(table.rows, RowMap):
        locate = f"row_map.view[start_of(key >> {BLOCK_BITS}, 0) + (key & {BLOCK_MASK})]"
    else:
        locate = "row_of(key, -1)"
    parts: dict[str, Any] = {
        "bits": pages.bits,
        "mask": pages.mask,
        "views": tuple_of(f"v{column}" for column in range(len(schema.columns))),
        "cells": tuple_of(f"c{column}" for column in columns),
    }
    write = _WRITE.format(**parts)
    for column in columns:
        store = f"v{column}[row] = c{column}"
        if arrow_form.dtype(schema.columns[column].type).hasobject:
            store = f"if v{column}[row] is not c{column}: {store}; page.arrow[{column}] = None"
        write += f"    {store}\n"
    cells = [f"v{column}[row]" for column in columns]
    construct = table.codec.constructor(cells)
    parts |= {"id": table.id, "locate": locate, "read": tuple_of(cells), "construct": construct, "write": write}
    return parts
