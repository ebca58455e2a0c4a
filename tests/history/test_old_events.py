"""Events leave memory for the archive, and the feed pages across both."""

import pytest

import worldstore as ws
from tests.history.village import flip, kill, open_village, pay, payments, settle
from worldstore.history.archive import event_files


class Rang(ws.Event, public=True):
    times: int


@pytest.fixture
def world(data, clock, disk, monkeypatch):
    monkeypatch.setattr(event_files, "MAX_FILE_EVENTS", 4)
    world = open_village(data, Rang, clock=clock, files=disk, history={"recent_events": 3, "keep_events_seconds": 100})
    world._runtime.history.upkeep.chores["compaction"].stop()
    world.call(settle)
    yield world
    kill(world)


def pay_each(world, amounts):
    world.call_many([(pay, {"who": 1, "gold": gold}) for gold in amounts])


def pages(reader, **options):
    found, page = [], {"next": 0, "more": True}
    while page["more"]:
        page = reader.events(after=page["next"], **options)
        found += page["events"]
    return found


@pytest.mark.parametrize("limit", [1, 3, 4, 100])
def test_the_feed_is_the_same_after_a_rotation(world, limit):
    for number in range(7):
        with world.transaction() as tx:
            pay(tx, 1, number)
            tx.emit(Rang(number), tags=["bell", "odd"][: 1 + number % 2])
    readers = (world, world.as_caller(None))
    filters = ({}, {"kind": "rang"}, {"tag": "odd"}, {"kind": Rang, "tag": "none"})
    before = [pages(reader, limit=100, **each) for reader in readers for each in filters]
    assert list(map(len, before)) == [14, 7, 3, 0, 7, 7, 3, 0]
    assert world.compact().events_rotated == 11
    assert [pages(reader, limit=limit, **each) for reader in readers for each in filters] == before
    assert world.sql("select sequence from events order by 1").column(0).to_pylist() == [12, 13, 14]
    assert world.sql("select sequence from events order by 1", history=True).column(0).to_pylist() == [*range(1, 15)]
    with pytest.raises(ws.NotFound):
        world.as_caller(None).events(kind="paid")


def test_they_rotate_by_themselves(world):
    pay_each(world, range(9))
    world._runtime.history.upkeep.compaction_timer.run_if_due(lambda stage, done: None)
    assert (len(world.sql("from events")), payments(world)) == (3, [*range(9)])


def test_a_rotation_that_was_cut_short_repeats_none(world, data, disk):
    pay_each(world, range(6))

    def die_at_the_commit(operation, path):
        if path.suffix == ".log" and list(data.glob("archive/events/*.parquet")):
            raise OSError("killed")

    disk.before = die_at_the_commit
    with pytest.raises(ws.StorageFailed):
        world.compact()
    kill(world)
    with open_village(data, history={"recent_events": 2}) as reopened:
        assert payments(reopened) == [*range(6)]
        reopened.compact()
        assert payments(reopened) == [*range(6)]
        assert len(reopened.sql("from events", history=True)) == 6


@pytest.mark.parametrize("source", ["snapshot", "moment"])
def test_a_restore_keeps_every_event_once(world, source):
    pay_each(world, range(5))
    early = world.snapshots.create("early")
    pay_each(world, range(5, 12))
    world.compact()
    restored = world.restore("early") if source == "snapshot" else world.restore(to=early.tx)
    pay_each(world, [12])
    world.restore(restored.undo)
    assert payments(world) == [*range(13)]


def test_a_past_moment_has_the_events_up_to_it(world):
    pay_each(world, range(10))
    world.compact()
    for count in (0, 2, 8, 10):
        with world.as_of(2 + count) as past:
            assert payments(past) == [*range(count)]
            assert len(past.sql("from events")) >= min(count, 3)


def test_old_files_expire_and_the_feed_starts_after_them(world, clock):
    pay_each(world, range(4))
    early = world.snapshots.create("early")
    clock.advance(101)
    pay_each(world, range(4, 11))
    world.compact()
    world.restore(early.name)
    assert [event["sequence"] for event in pages(world)] == [*range(5, 12)]


def test_a_damaged_file_is_named_to_the_admin_only(world, data):
    pay_each(world, range(11))
    world.compact()
    flip(path := max(data.glob("archive/events/*")), 40)
    assert world.verify() == [f"{path} does not match its hash."]
    with pytest.raises(ws.DamagedData, match=path.name):
        world.events()
    with pytest.raises(ws.Error, match=r"^Archived events cannot be read\.$"):
        world.as_caller(None).events()
    assert len(world.events(after=8)["events"]) == 3
