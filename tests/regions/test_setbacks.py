"""Deliveries that meet a limit, a rule or a changed map."""

from typing import Annotated

import pytest

import worldstore as ws
from tests.regions import caravans
from tests.regions.caravans import Banner, Note, Outlaw, Purse, holders, module, notes, spawn

OWNER = ws.Identity("ab" * 32)


@ws.reducer
def relay(tx, text: str) -> None:
    caravans.note(tx, text)
    tx.send(2, caravans.note, {"text": text})


@ws.reducer
def undelivered(tx, error: str) -> None:
    caravans.note(tx, error.split(":")[0])


def send(world, region, reducer, *texts):
    with world.transaction() as tx:
        for text in texts:
            tx.send(region, reducer, {"text": text}, otherwise=undelivered)


def fill(world):
    """Up to the memory ceiling."""
    for size in (10_000, 100):
        with pytest.raises(ws.LimitExceeded, match="memory_bytes"):
            while True:
                world.call("note", text="." * size)


def test_a_message_waits_for_room_in_the_outbox():
    with ws.Regions.memory(module(relay, undelivered, limits={"outbox_entries": 2})) as regions:
        send(regions[1], 2, caravans.note, "a")
        send(regions[0], 1, relay, "b", "c")
        regions.deliver()
        assert [notes(world) for world in regions.values()] == [[], ["b", "c"], ["a", "b", "c"]]


@pytest.mark.parametrize("source", [0, 1])
@pytest.mark.parametrize("relieved", [True, False])
def test_messages_wait_a_minute_for_memory(source, relieved):
    clock, texts = ws.ManualClock(), [letter * 1000 for letter in "abc"]

    @ws.reducer
    def thrice(tx, text: str) -> None:
        caravans.note(tx, text * 3)

    with ws.Regions.memory(module(thrice, undelivered, limits={"memory_bytes": 400_000}), clock=clock) as regions:
        send(regions[source], 1, thrice, *texts)
        fill(regions[1])
        assert regions.deliver() == 0
        clock.advance(59)
        assert regions.deliver() == 0
        if relieved:
            with regions[1].transaction() as tx:
                for row in list(tx.table(Note)):
                    tx.table(Note).delete(row.id)
        clock.advance(1)
        regions.deliver()
        if relieved:
            assert notes(regions[1]) == [text * 3 for text in texts]
        else:
            assert notes(regions[source])[-3:] == ["memory_ceiling"] * 3


def test_the_ceiling_turns_an_entity_back_and_does_not_keep_it_from_returning():
    class Diary(ws.Component):
        text: str

    with ws.Regions.memory(module(Diary, limits={"memory_bytes": 400_000})) as regions:
        ann = spawn(regions[0], Diary("." * 20_000))
        regions[0].call("travel", who=ann, region=1)
        fill(regions[0]), fill(regions[1])
        regions.deliver()
        assert holders(regions, ann) == [0]


def test_otherwise_can_mend_an_entity_that_came_back_archived():
    @ws.reducer
    def make_way(tx, entity: ws.Entity) -> None:
        if tx.is_archived(entity):
            for other, _ in tx.query(Banner):
                tx.remove(other, Banner)
            tx.revive(entity)

    with ws.Regions.memory(module(make_way)) as regions:
        ann = spawn(regions[0], Outlaw(1), Banner("red"))
        with regions[0].transaction() as tx:
            tx.transfer(ann, 1, otherwise=make_way)
            tx.spawn(Banner("red"))
        regions.deliver()
        assert regions[0].get(ann, Banner).name == "red"


def test_a_restricting_column_at_home_holds_up_only_the_entity_that_it_names():
    class Debt(ws.Component):
        of: Annotated[ws.Entity, ws.OnDelete.RESTRICT]

    with ws.Regions.memory(module(Debt)) as regions:
        player = regions[0].as_caller(OWNER)
        mule = spawn(regions[0], parent=(first := player.call("me")))
        spawn(regions[0], Debt(first))
        friend = spawn(regions[0], caravans.Friend(other := spawn(regions[0])))
        for who in (first, other):
            regions[0].call("travel", who=who, region=1)
        regions.deliver()
        with regions[1].transaction() as tx:
            tx.despawn_many([first, other])
        regions.deliver()
        assert (regions[0].get(friend, caravans.Friend).of, holders(regions, mule)) == (None, [])
        assert regions[0].get(player.call("me"), Purse).gold == 100
        assert [world.verify() for world in regions.values()] == [[], [], []]


def test_a_region_with_data_cannot_be_taken_off_the_map(tmp_path):
    with ws.Regions.open(module(), tmp_path) as regions:
        ann = spawn(regions[2])
    with pytest.raises(ws.UsageError, match=r"holds region 2, which world\.toml does not list"):
        ws.Regions.open(module(regions=caravans.REGIONS[:2]), tmp_path)
    with ws.Regions.open(module(regions=[*caravans.REGIONS[:2], {"id": 2}]), tmp_path) as regions:
        assert holders(regions, ann) == [2]
