"""A pinned reader keeps its state, whatever the writer does."""

import numpy as np
import pytest

import worldstore as ws
from worldstore.tables import pages
from worldstore.tables.table import Table


class Placed(ws.Component, spatial=("x", "z"), indexes=[("name",)]):
    x: float
    z: float
    name: str


class Plain(ws.Component):
    x: float
    z: float
    name: str


class Numeric(ws.Component):
    x: float
    z: float
    name: int


def ids(*entities):
    return np.array(entities, np.uint64)


def cells(table, number):
    return number * 40.0, -1.0, number if table.schema.cls is Numeric else f"name {number}"


def columns(table, entities):
    x, z, names = zip(*(cells(table, int(entity) + 50) for entity in entities), strict=True)
    return [np.array(x), np.array(z), np.array(names, np.int64 if table.schema.cls is Numeric else object)]


def insert_many(table, entities):
    table.insert_many(entities, columns(table, entities))


def update_many(table, entities):
    table.update_many(entities, dict(enumerate(columns(table, entities))))


WRITES = {
    "update": lambda table: table.put(2, cells(table, 77)),
    "insert": lambda table: table.put(30, cells(table, 30)),
    "delete first": lambda table: table.put(1, None),
    "delete last": lambda table: table.put(len(table), None),
    "replace last": lambda table: (table.put(len(table), None), table.put(30, cells(table, 30))),
    "insert many": lambda table: insert_many(table, ids(*range(30, 50))),
    "update a run": lambda table: update_many(table, ids(3, 4, 5, 6)),
    "update scattered": lambda table: update_many(table, ids(1, 6, 8)),
    "delete many": lambda table: table.delete_many(ids(1, 6, 8)),
    "replace all": lambda table: (table.delete_many(table.entities()), insert_many(table, ids(30, 31))),
}


def filled(cls, count):
    table = Table(1, ws.Module(cls).tables[0], {})
    for entity in range(1, count + 1):
        table.put(entity, cells(table, entity))
    return table


def as_rows(pinned):
    return {row["entity_id"]: (row["x"], row["z"], row["name"]) for row in pinned.to_arrow().to_pylist()}


def live_rows(table):
    return {entity: table.read(entity) for entity in table.entities().tolist()}


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BITS", 2)


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("cls", [Placed, Plain, Numeric])
def test_a_reader_keeps_its_rows_and_the_next_sees_the_write(cls, write):
    for count in (8, 9, 10):
        for reader in ("converts late", "converts early", "has left"):
            table = filled(cls, count)
            before, pinned = live_rows(table), table.pin()
            if reader != "converts late":
                assert as_rows(pinned) == before
            if reader == "has left":
                pinned.release()
            WRITES[write](table)
            assert reader == "has left" or as_rows(pinned) == before
            assert as_rows(table.pin()) == live_rows(table) != before


def test_a_page_is_copied_only_while_it_is_pinned():
    table = filled(Plain, 8)
    first, second = table.pages.list
    table.pin().release()
    table.put(1, cells(table, 77))
    table.pin()
    table.put(8, cells(table, 77))
    assert (table.pages.list[0] is first, table.pages.list[1] is second) == (True, False)
