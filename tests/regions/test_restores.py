import shutil

import pytest

import worldstore as ws
from tests.regions.caravans import holders, module, notes, spawn


def send(world, text):
    with world.transaction() as tx:
        tx.send(1, "note", {"text": text})


def test_a_region_is_not_restored_alone_and_an_entity_is_not_copied_back(tmp_path):
    with ws.Regions.open(module(), tmp_path) as regions:
        ann = spawn(regions[0])
        before = regions[0].snapshots.create("before").tx
        regions[0].call("travel", who=ann, region=1)
        regions.deliver()
        there = regions[1].tx
        with pytest.raises(ws.ConstraintViolation, match="cannot be restored alone"):
            regions[0].restore("before")
        with pytest.raises(ws.Moved):
            regions[0].restore_entity(ann, before)
        regions[1].call("world.despawn", entity=ann)
        regions.deliver()
        with pytest.raises(ws.ConstraintViolation, match="only that one"):
            regions[1].restore_entity(ann, there)
        regions[0].restore_entity(ann, before)
        regions[0].call("travel", who=ann, region=1)
        regions.deliver()
        assert holders(regions, ann) == [1]


def test_what_was_under_way_before_a_restore_is_not_taken_after_it(tmp_path):
    with ws.Regions.open(module(), tmp_path) as regions:
        ann = spawn(regions[0])
        regions[0].call("travel", who=ann, region=1)
        for world in regions.values():
            world.snapshots.create("in-transit")
        west, east = (regions[id]._runtime.post for id in (0, 1))
        send(regions[0], "undone")
        old = west.collect(1)
        receipt = east.receive(old)
        regions[0]._runtime.history.restore("in-transit", None, generation="second")
        with pytest.raises(ws.Busy, match="same restore"):
            regions.deliver()
        regions[1]._runtime.history.restore("in-transit", None, generation="second")
        with pytest.raises(ws.Busy, match="same restore"):
            east.receive(old)
        assert (west.settle(receipt), regions.deliver(), holders(regions, ann), notes(regions[1])) == (0, 1, [1], [])


@pytest.mark.parametrize("swapped", ["0", "1"])
def test_an_older_folder_stops_the_exchange(tmp_path, swapped):
    with ws.Regions.open(module(), tmp_path / "data"):
        pass
    shutil.copytree(tmp_path / "data/regions" / swapped, tmp_path / "old")
    with ws.Regions.open(module(), tmp_path / "data") as regions:
        for text in "ab":
            send(regions[0], text)
            regions.deliver()
    shutil.rmtree(tmp_path / "data/regions" / swapped)
    (tmp_path / "old").rename(tmp_path / "data/regions" / swapped)
    with ws.Regions.open(module(), tmp_path / "data") as regions:
        send(regions[0], "c")
        with pytest.raises(ws.ConstraintViolation, match=f"Region {swapped} has forgotten"):
            regions.deliver()


def test_a_paused_region_neither_gives_nor_takes(regions):
    send(regions[0], "a")
    west, east = (regions[id]._runtime.post for id in (0, 1))
    delivery = west.collect(1)
    for post in (west, east):
        post.pause(60)
    with pytest.raises(ws.Busy):
        east.receive(delivery)
    east.pause(0)
    assert (west.collect(1), west.settle(east.receive(delivery))) == (None, 0)
    west.pause(0)
    assert (regions.deliver(), west.marks()[1], east.marks()[0]) == (1, (1, 1, 0), (0, 0, 1))
