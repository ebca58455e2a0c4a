"""Reading and writing one row, compiled for one table: this is the inner loop of every call."""

from typing import TYPE_CHECKING, Any

import msgspec

from worldstore.declare import arrow_form
from worldstore.declare.codegen import compile_functions, tuple_of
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

def differences(pending, found):
    for key, cells in pending.items():
        row = {locate}
        if row >= 0:
            {views} = pages[row >> {bits}].views
            row &= {mask}
            before = {read}
            # Equal cells can still differ by the sign of a zero.
            if before == cells and encode(before) == encode(cells): continue
        elif cells is None: continue
        found.append(({id}, key, cells))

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

_WRITE = """
    page = pages[row >> {bits}]
    if page.pins: page = writable(row >> {bits})
    {views} = page.views
    {cells} = cells
    row &= {mask}
"""


def compile_accessors(table: "Table") -> dict[str, Any]:
    """The functions of `_SOURCE`, by name. Its `put` keeps up no index."""
    schema, pages = table.schema, table.pages
    columns = range(table.first_field, table.first_field + len(schema.fields))
    scope: dict[str, Any] = {"pages": pages.list, "writable": pages.writable, "put_slowly": table.put_and_index}
    scope |= {**table.codec.scope, "encode": msgspec.msgpack.encode}
    if isinstance(table.rows, RowMap):
        scope |= {"row_map": table.rows, "start_of": table.rows.starts.get}
        locate = f"row_map.view[start_of(key >> {BLOCK_BITS}, 0) + (key & {BLOCK_MASK})]"
    else:
        scope |= {"row_of": table.rows.get}
        locate = "row_of(key, -1)"
    parts = {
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
    source = _SOURCE.format(id=table.id, locate=locate, read=tuple_of(cells), construct=construct, write=write, **parts)
    return compile_functions(f"{schema.name} accessors", source, scope)
