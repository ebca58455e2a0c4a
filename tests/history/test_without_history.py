"""What has `history=False` reaches no archive and no export."""

import duckdb
import pyarrow.parquet as pq
import pytest

import worldstore as ws
from tests.declare.building import declare
from tests.history.village import Purse, kill, open_village, pay, settle

pytestmark = pytest.mark.slow

SECRET = "swordfish"


class Diary(ws.Component, history=False):
    text: str = ""


class Login(ws.Table, primary_key="password", history=False):
    password: str


class Mood(ws.Singleton, history=False):
    word: str = "calm"


class Whispered(ws.Event, history=False):
    text: str


class Scribe(ws.Component, requires=(Diary,)):
    pass


@ws.reducer(history=False)
def confide(tx, who: ws.Entity, text: str) -> None:
    tx.set(who, Diary(text))
    tx.table(Login).upsert(Login(text))
    tx.table(Mood).patch(word=text)
    tx.emit(Whispered(text))


@pytest.fixture
def world(data):
    world = open_village(data, Diary, Login, Mood, Whispered, Scribe, confide, history={"recent_events": 1})
    for who in (world.call(settle), world.call(settle)):
        world.call(confide, who=who, text=SECRET)
    with world.transaction() as tx:
        tx.archive(2)
    world.call(pay, who=1)
    yield world
    kill(world)


def everything_in(folder):
    found = [str(pq.ParquetFile(path).read().to_pylist()) for path in folder.rglob("*.parquet")]
    for path in folder.glob("bases/*.duckdb"):
        with duckdb.connect(path, read_only=True) as base:
            names = [name for (name,) in base.sql("show tables").fetchall()]
            found += [str(base.sql(f"from {name}").to_arrow_table().to_pylist()) for name in names]
    return " ".join(found)


def test_no_file_and_no_query_has_it(world, data, tmp_path):
    world.restore(to=world.tx)
    world.call(confide, who=1, text=SECRET + "!")
    world.call("world.patch", entity=1, patch={"diary": {"text": SECRET + "!"}, "purse": {"gold": 9}})
    world.export(tmp_path / "before")
    assert world.sql("select kind from events", history=True).column(0).to_pylist() == ["paid"]
    with pytest.raises(ws.NotFound):
        world.sql("from diary_changes", history=True)
    world.compact()
    world.export(tmp_path / "after")
    for folder in (data / "archive", tmp_path / "before", tmp_path / "after"):
        assert "game:villager" in everything_in(folder)
        assert SECRET not in everything_in(folder)
    assert world.get(1, Diary).text == SECRET + "!"


def test_a_restore_from_the_archive_leaves_those_tables_as_they_are(world):
    with world.transaction() as tx:
        scribe = tx.spawn(Scribe())
    moment = world.tx
    with world.transaction() as tx:
        tx.despawn(scribe)
        confide(tx, tx.spawn(Purse()), "later")
    world.call(pay, who=1)
    world.compact()
    with world.as_of(moment) as past:
        assert (past.find(1, Diary), past.get(1, Purse).gold) == (None, 1)
    assert world.restore_entity(1, moment)["changes"].keys() == {"purse"}
    world.restore(to=moment)
    assert world.sql("from diary order by 1").to_pylist() == [
        {"entity_id": 1, "text": SECRET},
        {"entity_id": scribe, "text": ""},
    ]
    assert (len(world.sql("from login")), world.sql("from mood").to_pylist()) == (2, [{"word": "later"}])
    assert (world.verify(), len(world.events(kind="paid")["events"])) == ([], 2)


@pytest.mark.parametrize("whole", [True, False])
def test_a_restore_from_the_archive_keeps_them_for_entities_that_are_archived_then_or_now(world, whole):
    moment = world.tx
    with world.transaction() as tx:
        tx.revive(2)
        tx.archive(1)
    world.compact()
    if whole:
        world.restore(to=moment)
    else:
        world.restore_entity(1, moment)
    with world.transaction() as tx:
        if tx.is_archived(2):
            tx.revive(2)
    assert [world.get(entity, Diary).text for entity in (1, 2)] == [SECRET] * 2


def test_a_table_stays_hidden_once_it_is_renamed_or_no_longer_declared(tmp_path):
    data, fields = tmp_path / "data", {"text": str}
    with open_village(data, note := declare("Note", ws.Component, fields)) as world, world.transaction() as tx:
        tx.spawn(note(SECRET))
    for number, declared in enumerate(
        [[declare("Memo", ws.Component, fields, history=False, renamed_from="Note")], []]
    ):
        with open_village(data, *declared) as world:
            world.export(tmp_path / str(number))
            world.compact()
            assert SECRET not in everything_in(tmp_path / str(number)) + str(world.log(after=0))
            assert not {"note_changes", "memo_changes"} & set(world.sql("show tables", history=True)[0].to_pylist())
