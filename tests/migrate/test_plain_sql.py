"""SQL in a file, written as it would be for any database."""

import enum

import pytest

import worldstore as ws
from tests.declare import samples
from tests.migrate.saves import SERIAL, component, query, table, was

Box = component("Box", n=int)
Lid = component("Lid", size=int, open=(bool, True))


@pytest.fixture
def run(save):
    save.spawn(Box(7))

    def write(*statements):
        save.write("0001_sql", *(f"m.sql({statement!r})" for statement in statements))
        return save

    return write


@pytest.mark.parametrize(
    ("fields", "statement", "values"),
    [
        ({"n": int, "k": (int, 1)}, "alter table box add column k bigint; update box set k = n * 2", (7, 14)),
        ({"n": int, "k": (int, 1)}, '-- why\nALTER TABLE main."box" ADD IF NOT EXISTS K int default 5', (7, 5)),
        ({"n": int, "k": (int, 1)}, "update box set k = 3; alter table box add if not exists k int", (7, 3)),
        ({"k": (int, 1)}, "alter table box rename column n to k", (7,)),
        ({"k": was(int, "n")}, "alter table box rename n to k", (7,)),
        (
            {"n": str},
            "alter table box rename n to o; alter table box add n text; update box set n = o; alter table box drop o",
            ("7",),
        ),
    ],
)
def test_columns_are_added_and_renamed(run, fields, statement, values):
    box = component("Box", **fields)
    assert run(statement).rows(box) == [box(*values)]


@pytest.mark.parametrize(
    "statement",
    [
        "create table lid as select entity_id, n as size from box",
        "create table if not exists lid as select entity_id, n as size from box",
        "create table lid (entity_id ubigint primary key, size bigint); insert into lid from box",
        "insert into lid (entity_id, size) from box",
        "create table made as select entity_id, n as size from box; alter table made rename to lid",
    ],
)
def test_a_new_table_is_filled(run, statement):
    assert run(statement).rows(Lid, Box) == [Lid(7, True)]


@pytest.mark.parametrize("options", [None, {"renamed_from": "Box"}])
def test_a_table_is_renamed_with_its_past(run, options):
    with run("alter table box rename to crate").open(component("Crate", options, n=int)) as world:
        assert query(world, "from crate") == [(1, 7)]
        assert "table box is renamed to crate" in world.warnings[0]


def test_an_insert_takes_the_default_of_every_type(run, tmp_path):
    samples.write_static_data(tmp_path)
    fields = {
        f"c{at}": (kind, ws.field(default_factory=lambda v=values[-1]: v))
        for at, (kind, values) in enumerate(samples.columns())
    }
    label = table("Label", n=int, id=SERIAL, **fields)
    rows = run("insert into label (n) select n from box").rows(label, Box, samples.Monster, static_data=tmp_path)
    assert repr(rows) == repr([label(7, 1)])


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("update box set (n, k) = (n / 3, 1)", "would round"),
        ("update main.box set k = 1, -- a third\n n = n / 3", "would round"),
        ("update box set k = 2; alter table box rename n to k", "already exists"),
        ("insert into lid values (1, 1, true); create table lid as from box", "already exists"),
        ("insert into lid values (1, 1, true); alter table box rename to lid", "already"),
    ],
)
def test_what_would_lose_a_value_is_refused(run, statement, words):
    assert words in run(statement).refusal(component("Box", n=int, k=(int, 1)), Lid).message


def test_an_update_that_was_meant_to_retype_says_how(run):
    assert "m.set" in run("update box set n = n::varchar").refusal(component("Box", n=str)).hint


def test_a_forgotten_return_does_not_delete_the_rows(run, save):
    save.write("0001_map", 'm.map_rows("box", lambda row: row.update(n=8))')
    assert "would delete the row" in save.refusal(Box).message


def test_a_starter_that_cannot_cast_runs_and_says_what_it_discards(save):
    size = enum.Enum("Size", "SMALL")
    save.spawn(component("Box", n=size)(size.SMALL))
    save.accept(error := save.refusal(Box))
    assert ("discards the stored values of n" in error.starter, save.rows(Box)) == (True, [Box(0)])
