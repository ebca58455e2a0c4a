"""Numbered migration files."""

import enum
from datetime import datetime, timedelta

import pytest

import worldstore as ws
from tests.declare import samples
from tests.migrate.saves import SERIAL, component, record, singleton, table, was
from tests.storage.bank import contents, killed

Box = component("Box", n=int)


@pytest.fixture
def boxes(save):
    """Left by a crash, so that sealing the log would show as a change."""
    with killed(save.data, module=save.module(Box)) as world, world.transaction() as tx:
        tx.spawn(Box(7))
        tx.spawn(Box(300))
    return save


def test_files_run_once_in_order_of_number(boxes):
    boxes.write("10_double", 'm.sql("update box set n = n * ?", [2])')
    boxes.write("9_add", 'm.sql("select 1; update box set n = n + 1")')
    assert boxes.rows(Box) == boxes.rows(Box) == [Box(16), Box(602)]


def test_a_new_world_counts_its_files_as_applied(save):
    save.write("0001_never", "raise AssertionError")
    save.spawn(Box(1))
    with save.open(Box) as world:
        assert (world.tx, world.snapshots.list()) == (2, [])


def test_a_split_into_a_new_component_a_table_and_a_singleton(boxes):
    lid, total = component("Lid", size=ws.u16, open=(bool, True)), singleton("Total", n=(int, 0))
    label = table("Label", text=str, id=SERIAL)
    boxes.write(
        "0001_split",
        'm.insert("lid", "select entity_id, n as size from box where n > 7")',
        'm.insert("label", "select n::varchar as text from box order by n")',
        'm.set("total", "n", "(select sum(n) from box)")',
        'm.drop("box", "n")',
    )
    with boxes.edit(component("Box"), lid, total, label) as tx:
        assert (list(tx.query(lid)), tx.table(total).get()) == ([(2, lid(300, True))], total(307))
        assert list(tx.table(label)) == [label("7", 1), label("300", 2)]


def test_rows_are_mapped_in_python(boxes):
    size, part = enum.Enum("Size", "SMALL LARGE"), record("Part", n=ws.u64, spare=(bool, False))
    boxes.write(
        "0001_map",
        "def convert(row):",
        "    return None if row['n'] > 7 else {'n': 'SMALL', 'parts': {'a': {'n': 2**64 - row['n']}}}",
        'm.map_rows("box", convert)',
    )
    box = component("Box", n=size, parts=dict[str, part])
    assert boxes.rows(box) == [box(size.SMALL, {"a": part(2**64 - 7)})]


@pytest.mark.parametrize(
    "line",
    [
        'm.sql("create or replace table box as from box order by entity_id desc")',
        'm.map_rows("box", dict)',
        'm.sql("create temp table old as from box; delete from box"); m.insert("box", "from old")',
    ],
)
def test_every_value_of_every_type_survives(save, tmp_path, line):
    samples.write_static_data(tmp_path)
    columns = list(samples.columns())
    box = component("Box", **{f"c{at}": kind for at, (kind, _) in enumerate(columns)})
    rows = [box(*(values[at % len(values)] for _, values in columns)) for at in range(9)]
    with save.edit(box, samples.Monster, static_data=tmp_path) as tx:
        for row in rows:
            tx.spawn(row)
    save.write("0001_round_trip", line)
    assert repr(save.rows(box, samples.Monster, static_data=tmp_path)) == repr(rows)


@pytest.mark.parametrize(
    ("kind", "expression", "words"),
    [
        (ws.u8, "n", "entity 2. box.n: 300 is out of range for u8"),
        (int, "n / 2", "entity 1. box.n: expected an integer, got 3.5"),
        (int, "n * 0.5", "expected an integer"),
        (int, "nullif(n, 300)", "entity 2. box.n: expected an integer, got None"),
        (ws.u64, "-n", "out of range"),
        (float, "9007199254740993", "would be rounded"),
        (ws.f32, "n / 10", "0.7 would be rounded"),
        (str, "n", "expected a string"),
        (enum.Enum("Size", "SMALL"), "'HUGE'", "no member 'HUGE'"),
        (ws.Identity, "'me'", "64 hex digits"),
        (timedelta, "interval 1 month", "expected a timedelta"),
        (datetime, "'infinity'::timestamptz", "outside the years"),
        (list[ws.u8], "[1, n]", "box.n[1]: 300 is out of range"),
        (tuple[int, int], "[n]", "expected 2 values"),
        (record("In", a=int), "{'a': n, 'b': n}", "no field 'b'"),
        (record("In", a=int, b=int), "{'a': n}", "'b' is missing"),
        (record("A") | record("B"), "{'tag': 'C'}", "no case 'C'"),
    ],
)
def test_a_value_that_does_not_fit_exactly_is_refused(boxes, kind, expression, words):
    boxes.write("0001_set", f'm.set("box", "n", "{expression}")')
    error = boxes.refusal(component("Box", n=kind))
    assert (type(error), words in error.message) == (ws.MigrationFailed, True), error


@pytest.mark.parametrize(
    ("kind", "expression", "value"), [(ws.u8, "4 / 2", 2), (ws.f32, "0.5", 0.5), (float, "0.1", 0.1)]
)
def test_the_same_value_in_another_type_is_taken(boxes, kind, expression, value):
    boxes.write("0001_set", f'm.set("box", "n", "{expression}")')
    assert repr(boxes.rows(component("Box", n=kind))[0].n) == repr(value)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("1 / 0", "0001_bad.py:3: ZeroDivisionError"),
        ("raise SystemExit", "0001_bad.py:3: SystemExit"),
        ("def", "0001_bad.py:3: invalid syntax"),
        ('m.sql("update box set m = 1")', "0001_bad.py:3: BinderException"),
        ('m.set("bax", "n", "1")', "Did you mean 'box'?"),
        ('m.rename("box", "m", "k")', "box has no column 'm'"),
        ('m.insert("box", "select 1 as m")', "box has no column 'm'"),
        ('m.map_rows("box", lambda row: 5)', "a dict or None, not 5"),
        ('m.map_rows("box", lambda row: {"n": 2**70})', "out of range"),
        ('m.sql("update box set n = n / 3")', "would round"),
        ('m.sql(\'UPDATE "box" AS b SET "N" = b.n * 0.3\')', "would round"),
        ('m.sql("insert into box values (1, 0.5)")', "would round 0.5"),
        ('m.sql("create table spare as from box")', "left the table spare"),
        ('m.sql("insert into box values (9, 0)")', "entity 9, which does not exist"),
        ('m.sql("insert into box from box where entity_id = 2")', "box has entity 2 twice"),
        ('m.set("box", "typo", "1")', "column box.typo is no longer declared"),
        ('m.drop("box", "entity_id")', "column box.entity_id is new"),
    ],
)
def test_a_failed_file_leaves_the_old_world(boxes, line, words):
    boxes.write("0001_bad", 'm.sql("update box set n = n + 1")', line)
    assert words in str(boxes.refusal(Box))
    (boxes.migrations / "0001_bad.py").unlink()
    assert boxes.rows(Box) == [Box(7), Box(300)]


def test_whole_division_is_not_taken_for_rounding(boxes):
    boxes.write("0001_halve", 'm.sql("begin; update box set n = n // 2; update box set n = round(n / 4); commit")')
    assert boxes.rows(Box) == [Box(1), Box(38)]


def test_a_file_about_something_else_does_not_excuse_a_retype(boxes):
    boxes.write("0001_read", 'assert m.sql("select sum(n) as n from box")["n"][0].as_py() == 307')
    assert "migrations/0002_" in boxes.refusal(component("Box", n=ws.i32)).starter


def test_a_save_that_skips_versions(boxes):
    boxes.write("0001_fill", 'm.set("box", "spare", "size + 1")', 'm.set("lid", "width", "radius * 2")')
    boxes.write("0002_move", 'm.set("box", "size", "spare * 2")', 'm.drop("box", "spare")', 'm.drop("lid", "radius")')
    boxes.write(
        "0003_tidy", 'assert m.has("lid", "width") and not m.has("came_and_went")', 'm.drop_table("came_and_went")'
    )
    box = component("Box", size=was(int, "n"))
    assert boxes.rows(box, component("Lid", width=int)) == [box(16), box(602)]


@pytest.mark.parametrize(
    "lines",
    [
        ['m.rename_table("letter", "note")', 'm.rename("note", "id", "number")'],
        ['m.insert("note", "select id as number from letter")', 'm.sql("drop table letter")'],
    ],
)
def test_a_counter_follows_a_move_by_file(save, lines):
    with save.edit(letter := table("Letter", id=SERIAL)) as tx:
        tx.table(letter).delete([tx.table(letter).insert(letter()) for _ in range(2)][-1].id)
    save.write("0001_move", *lines)
    with save.edit(note := table("Note", number=SERIAL)) as tx:
        tx.table(note).insert(note())
    assert save.rows(note) == [note(1), note(3)]


def test_two_fields_swap_names(save):
    save.spawn((pair := component("Pair", a=int, b=int))(1, 2))
    save.write("0001_swap", *(f'm.rename("pair", "{old}", "{new}")' for old, new in ("ac", "ba", "cb")))
    assert save.rows(pair) == [pair(2, 1)]


def test_files_must_keep_their_order_and_their_names(boxes):
    boxes.write("0002_second", "pass")
    boxes.rows(Box)
    boxes.write("0001_first", "pass")
    assert boxes.refusal(Box).code == "migration_out_of_order"
    (boxes.migrations / "0002_second.py").unlink()
    error = boxes.refusal(Box)
    assert (error.code, "0002_second" in error.message) == ("migration_missing", True)


@pytest.mark.parametrize(("name", "words"), [("001_other", "has the same number"), ("split", "not a number")])
def test_a_wrong_name_fails_at_load(save, name, words):
    for each in ("0001_first", "_shared", name):
        save.write(each, "pass")
    with pytest.raises(ws.InvalidWorld, match=words) as raised:
        save.module(Box)
    assert len(raised.value.diagnostics) == 1


def test_a_dry_run_finds_failures_and_writes_nothing(boxes):
    with next((boxes.data / "log").iterdir()).open("ab") as segment:
        segment.write(b"a torn tail, which opening would cut")
    before = contents(boxes.data)
    boxes.write("0001_set", 'm.set("box", "n", "n + 1")')
    report = ws.migrate_folder(boxes.module(Box), boxes.data, dry_run=True)
    assert report == ws.MigrationReport(True, ["column box.n is written"], ["0001_set"])
    with pytest.raises(ws.MigrationFailed):
        ws.migrate_folder(boxes.module(component("Box", n=ws.u8)), boxes.data, dry_run=True)
    assert contents(boxes.data) == before


def test_a_singleton_keeps_its_one_row(boxes):
    boxes.write("0001_empty", 'm.sql("delete from moon")')
    assert boxes.refusal(Box, singleton("Moon", phase=(int, 0))).differences == ("the singleton moon has 0 rows",)
