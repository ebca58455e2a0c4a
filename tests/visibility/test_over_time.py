"""Visibility across restarts, restores, archiving, migrations and code reloads."""

import pytest

import worldstore as ws
from tests.visibility import guild
from tests.visibility.looking import ANN, BOB, heard, texts

NOTES = """
import worldstore as ws

class Note(ws.Table, primary_key="text"{0}):
    text: str
    writer: ws.Identity
    reader: ws.Identity

class Noted(ws.Event{0}):
    text: str
    writer: ws.Identity
    reader: ws.Identity

@ws.reducer
def write(tx: ws.Transaction, text: str, writer: ws.Identity, reader: ws.Identity) -> None:
    tx.table(Note).insert(Note(text, writer, reader))
    tx.emit(Noted(text, writer, reader))
"""


def test_a_restore_brings_back_memberships_and_leaves_audiences(tmp_path):
    with ws.World.open(ws.Module(guild), tmp_path) as world:
        ann, bob = world.as_caller(ANN), world.as_caller(BOB)
        ann.call_many([("join", {"party": 1}), ("say", {"party": 1, "text": "first"})])
        world.snapshots.create("before")
        ann.call("leave", party=1)
        bob.call_many([("join", {"party": 1}), ("say", {"party": 1, "text": "second"})])
        assert [texts(each, "chat") for each in (ann, bob)] == [[], ["first", "second"]]
        world.restore("before")
        assert [(texts(each, "chat"), heard(each)) for each in (ann, bob)] == [(["first"], ["first"]), ([], ["second"])]
    with ws.World.open(ws.Module(guild), tmp_path) as world:
        readers = map(world.as_caller, (ANN, BOB))
        assert [(texts(each, "chat"), heard(each)) for each in readers] == [(["first"], ["first"]), ([], ["second"])]
        assert world.verify() == []


def test_an_archived_entity_is_not_seen_and_lists_nobody(tmp_path):
    with ws.World.open(ws.Module(guild), tmp_path) as world:
        with world.transaction() as tx:
            soldier = tx.spawn(None, guild.Enlisted(1), guild.Purse("gold"), owner=ANN)
            tx.spawn(guild.Beacon(squad=1, text="rally"))
            tx.archive(soldier)
        ann = world.as_caller(ANN)
        assert texts(ann, "purse") == texts(ann, "beacon") == ann.sql("from entities").to_pylist() == []
        with pytest.raises(ws.NotFound, match="There is no entity"):
            ann.entity(soldier)
        with world.transaction() as tx:
            tx.revive(soldier)
        assert (texts(ann, "purse"), texts(ann, "beacon")) == (["gold"], ["rally"])


def seen(world, who):
    """The notes, or `None` if there is no such table, and the events."""
    reader = world.as_caller(who)
    in_sql = reader.sql("select payload ->> 'text' from events order by sequence").column(0).to_pylist()
    assert in_sql == heard(reader)
    try:
        return "".join(texts(reader, "note")), "".join(in_sql)
    except ws.NotFound:
        return None, "".join(in_sql)


@pytest.mark.parametrize("running", [False, True], ids=["reopened", "reloaded"])
def test_a_changed_rule_holds_for_all_rows_and_widens_no_audience(tmp_path, running):
    steps = [
        ("a", "", (None, ""), (None, ""), (None, "")),
        ("b", ", visible_to='writer'", ("ab", "b"), ("", ""), (None, "")),
        ("c", ", visible_to=('writer', 'reader')", ("abc", "bc"), ("abc", "c"), (None, "")),
        ("d", ", public=True", ("abcd", "abcd"), ("abcd", "acd"), ("abcd", "ad")),
        ("e", "", (None, ""), (None, ""), (None, "")),
    ]
    for folder in ("schema", "reducers"):
        (tmp_path / folder).mkdir()
    world = None
    try:
        for text, options, *expected in steps:
            (tmp_path / "schema/notes.py").write_text(NOTES.format(options))
            if world and running:
                assert world._runtime.reload(code=True)
            else:
                world and world.close()
                world = ws.World.open(tmp_path)
            world.call("write", text=text, writer=ANN, reader=BOB)
            assert [seen(world, who) for who in (ANN, BOB, None)] == expected
            assert world.verify() == []
    finally:
        world and world.close()
