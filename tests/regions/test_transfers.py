from contextlib import closing
from typing import Annotated

import pytest

import worldstore as ws
from tests.live.cache import Watcher
from tests.regions import caravans
from tests.regions.caravans import Banner, Friend, Outlaw, Position, Purse, holders, module, notes, spawn
from worldstore.live.hub import Hub

OWNER = ws.Identity("ab" * 32)


def moved(action):
    with pytest.raises(ws.Moved) as raised:
        action()
    return raised.value.code, raised.value.region


def travel(regions, who, *path):
    for region in path:
        (source,) = holders(regions, who)
        regions[source].call("travel", who=who, region=region)
        regions.deliver()


def test_an_entity_keeps_its_id_components_children_and_owner(regions):
    west, east = regions[0], regions[1]
    ann = spawn(west, Banner("red"), ws.patch(Purse, gold=7), at=(3, 4), owner=OWNER)
    with west.transaction() as tx:
        tx.attach(mule := tx.spawn(Purse(1), Friend(ann)), ann, "mule")
        tx.attach(flea := tx.spawn(Purse(2), persistence="Session"), mule)
        tx.set_tags(ann, ["rich"])
        before = [tx.record(each) for each in (ann, mule, flea)]
    west.call("travel", who=ann, region=1)
    assert (holders(regions, ann), moved(lambda: west.get(mule, Purse))) == ([], ("entity_in_transit", 1))
    regions.deliver()
    with east.transaction() as tx:
        assert [tx.record(each) for each in (ann, mule, flea)] == before
        assert (tx.child(ann, "mule"), tx.within(Position, (3, 4), 1)) == (mule, [ann])
    assert moved(lambda: west.as_caller(OWNER).entity(ann)) == ("entity_moved", 1)
    assert west.sql("select (select count(*) from archived_entities) + count(*) from outbox")[0][0].as_py() == 0


def test_nothing_reaches_an_entity_in_transit(regions):
    ann = spawn(regions[0], at=(-1, 0))
    regions[0].call("travel", who=ann, region=1)
    with regions[0].transaction() as tx:
        for action in (tx.despawn, tx.revive, tx.archive, lambda e: tx.despawn_many([e]), lambda e: tx.transfer(e, 2)):
            assert moved(lambda action=action: action(ann)) == ("entity_in_transit", 1)
        assert (tx.load_chunk(Position, (-1, 0)), tx.is_archived(ann), tx.exists(ann)) == ([], False, False)


@pytest.mark.parametrize(
    ("part", "reason"), [(Outlaw(1), "outlaw: Wanted, and came from 0."), (Banner("red"), "unique_violation")]
)
def test_a_refused_transfer_returns_the_entity(regions, part, reason):
    spawn(regions[1], Banner("red"))
    ann = spawn(regions[0], part)
    mule = spawn(regions[0], parent=ann)
    travel(regions, ann, 1)
    (event,) = regions[0].events(kind="transfer_refused")["events"]
    assert (holders(regions, ann), holders(regions, mule), event["payload"]["entity"]) == ([0], [0], str(ann))
    assert notes(regions[0])[0].startswith(f"100 1 {reason}")


def test_one_that_fits_nowhere_stays_archived_at_home(regions):
    ann = spawn(regions[0], Outlaw(1), Banner("red"))
    regions[0].call("travel", who=ann, region=1)
    usurper = spawn(regions[0], Banner("red"))
    regions.deliver()
    with regions[0].transaction() as tx:
        tx.despawn(usurper)
        assert tx.revive(ann)


def test_wrong_transfers_change_nothing(regions):
    ann = spawn(regions[0])
    mule, before = spawn(regions[0], parent=ann), regions[0].tx
    with regions[0].transaction() as tx:
        for arguments, options, code in (
            ((mule, 1), {}, "has_parent"),
            ((ann, 3), {}, "unknown_region"),
            ((ann, "1"), {}, "wrong_type"),
            ((99, 1), {}, "unknown_entity"),
            ((ann, 1), {"otherwise": "note"}, "missing_argument"),
        ):
            with pytest.raises(ws.Error) as raised:
                tx.transfer(*arguments, **options)
            assert raised.value.code == code
    assert regions[0].tx == before


def test_a_message_follows_an_entity_and_a_failure_reaches_its_origin(regions):
    ann, bo = spawn(regions[0]), spawn(regions[0])
    travel(regions, bo, 1, 2)
    for gold in (5, 13):
        regions[0].call("pay", payer=ann, to=bo, gold=gold)
    travel(regions, ann, 1)
    assert (regions[1].get(ann, Purse).gold, regions[2].get(bo, Purse).gold) == (95, 105)
    assert regions[1].events(kind="send_failed")["events"][0]["payload"]["error"] == "unlucky: unlucky"


def test_a_message_that_needs_two_regions_gives_up():
    @ws.reducer
    def meet(tx, one: ws.Entity, other: ws.Entity) -> None:
        tx.get(one, Purse), tx.get(other, Purse)

    with ws.Regions.memory(module(meet)) as regions:
        one, other = spawn(regions[0]), spawn(regions[1])
        with regions[0].transaction() as tx:
            tx.send(1, meet, {"one": one, "other": other})
        assert regions.deliver() == 17
        assert sum(len(world.events(kind="send_failed")["events"]) for world in regions.values()) == 1


def test_references_stay_until_the_entity_is_despawned(regions):
    ann = spawn(regions[0])
    at_home, abroad = spawn(regions[0], Friend(ann)), spawn(regions[2], Friend(ann))
    travel(regions, ann, 1, 2)
    assert regions[0].get(at_home, Friend).of == ann
    regions[2].call("world.despawn", entity=ann)
    regions.deliver()
    assert (regions[0].get(at_home, Friend).of, regions[2].get(abroad, Friend).of) == (None, None)
    for id in (0, 2):
        with pytest.raises(ws.NotFound, match="There is no entity"):
            regions[id].get(ann, Purse)


def test_an_identity_has_one_entity_in_the_cluster(regions):
    def me(region):
        return regions[region].as_caller(OWNER).call("me")

    with regions[1].connect(OWNER):
        assert moved(lambda: me(1)) == ("entity_moved", 0)
        first = me(0)
        travel(regions, first, 1)
        with regions[0].connect(OWNER):
            assert (moved(lambda: me(0)), me(1)) == (("entity_moved", 1), first)
    travel(regions, first, 2)
    regions[2].call("world.despawn", entity=first)
    regions.deliver()
    second = me(0)
    travel(regions, second, 1)
    assert me(1) == second != first


def test_an_entity_may_come_back_before_its_departure_is_answered(regions):
    ann = spawn(regions[0])
    mule = spawn(regions[0], parent=ann)
    regions[0].call("travel", who=ann, region=1)
    west, east = (regions[id]._runtime.post for id in (0, 1))
    east.receive(west.collect(1))
    with regions[1].transaction() as tx:
        tx.detach(mule)
        tx.patch(ann, Purse, gold=1)
        tx.transfer(ann, 0)
    east.settle(west.receive(east.collect(0)))
    regions.deliver()
    assert (holders(regions, ann), holders(regions, mule), regions[0].get(ann, Purse).gold) == ([0], [1], 1)


def test_a_restart_and_a_migration_reach_an_entity_in_transit(tmp_path):
    class Banner(ws.Component):
        motto: Annotated[str, ws.Unique, ws.RenamedFrom("name")]

    with ws.Regions.open(module(), tmp_path) as regions:
        ann, ghost = spawn(regions[0], caravans.Banner("red")), spawn(regions[0], persistence="Session")
        spawn(regions[0], Friend(spawn(regions[2])))
        for who in (ann, ghost):
            regions[0].call("travel", who=who, region=1)
    later = [Banner if each is caravans.Banner else each for each in caravans.DECLARATIONS]
    with ws.Regions.open(ws.Module(later, regions=caravans.REGIONS), tmp_path) as regions:
        regions.deliver()
        assert (regions[1].get(ann, Banner).motto, holders(regions, ghost)) == ("red", [1])
        assert [world.verify() for world in regions.values()] == [[], [], []]


def test_subscribers_see_it_leave_arrive_and_return(regions):
    ann, outlaw = spawn(regions[0]), spawn(regions[0], Outlaw(1))
    west, east = (Hub(regions[id]._engine, lambda subscriber: None) for id in (0, 1))
    with closing(west), closing(east):
        watchers = [Watcher(west, OWNER), Watcher(east, OWNER)]
        ids = [each.subscribe("select * from purse") for each in watchers]

        def seen():
            for each in watchers:
                each.read()
            return [[int(row["entity_id"]) for row in each.rows(id)] for each, id in zip(watchers, ids, strict=True)]

        assert seen() == [[ann, outlaw], []]
        for who in (ann, outlaw):
            regions[0].call("travel", who=who, region=1)
        assert seen() == [[], []]
        regions.deliver()
        assert seen() == [[outlaw], [ann]]


def test_it_follows_an_archetype_that_changed_while_it_was_in_transit(tmp_path):
    with ws.Regions.open(module(), tmp_path) as regions:
        ann, bo = spawn(regions[0]), spawn(regions[0], ws.patch(Purse, gold=7))
        for who in (ann, bo):
            regions[0].call("travel", who=who, region=1)
    richer = ws.Archetype("game:trader", Position(), Purse(500), Friend())
    with ws.Regions.open(ws.Module(caravans.DECLARATIONS[:-1], richer, regions=caravans.REGIONS), tmp_path) as regions:
        regions.deliver()
        assert [regions[1].get(who, Purse).gold for who in (ann, bo)] == [500, 7]
        assert regions[1].get(ann, Friend) == Friend()


def test_a_dormant_component_goes_along(tmp_path):
    class Tattoo(ws.Component):
        motif: str

    with ws.World.memory(module(Tattoo)) as modded:
        ann = modded.as_caller(OWNER).call("me")
        with modded.transaction() as tx:
            tx.set(ann, Tattoo("anchor"))
            record = tx.export_player(OWNER)
    with ws.Regions.open(module(), tmp_path) as regions:
        with regions[0].transaction() as tx:
            ann = tx.import_player(record, OWNER)
        travel(regions, ann, 1)
    with ws.Regions.open(module(Tattoo), tmp_path) as regions:
        assert (regions[1].get(ann, Tattoo).motif, regions[0].sql("from tattoo").num_rows) == ("anchor", 0)
