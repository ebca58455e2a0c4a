"""What leaves with an entity, and what else a transfer's transaction may do."""

import shutil
from typing import Annotated

import numpy as np
import pytest

import worldstore as ws
from tests.placements import armoury
from tests.regions import caravans
from tests.regions.caravans import REGIONS, Outlaw, Position, Purse, holders, module, spawn
from worldstore.engine.regions import company


def do(world, function):
    with world.transaction() as tx:
        return function(tx)


def move(regions, who, source, target):
    do(regions[source], lambda tx: tx.transfer(who, target))
    regions.deliver()


def archived_in(regions, entity):
    return [id for id, world in regions.items() if do(world, lambda tx: tx.is_archived(entity))]


@pytest.mark.parametrize("refused", [False, True])
def test_archived_descendants_go_along_and_stay_archived(regions, refused):
    ann = spawn(regions[0], *[Outlaw(2)] * refused)
    chest = spawn(regions[0], ws.patch(Purse, gold=9), parent=ann, at=(-40, 0))
    coin, mouse = spawn(regions[0], parent=chest), spawn(regions[0], parent=chest)
    do(regions[0], lambda tx: (tx.archive(chest), tx.revive(mouse)))
    move(regions, ann, 0, 1)
    move(regions, ann, 1, 2)
    end = 1 if refused else 2
    assert [holders(regions, each) for each in (ann, chest, coin, mouse)] == [[end], [], [], [end]]
    assert [archived_in(regions, each) for each in (chest, coin)] == [[end], [end]]
    with regions[end].transaction() as tx:
        assert tx.load_chunk(Position, (-2, 0)) == [chest, coin]
        assert (tx.children(ann), tx.children(chest), tx.get(chest, Purse).gold) == ([chest], [coin, mouse], 9)
    assert [len(world._engine.state.by_name["_apart"]) for world in regions.values()] == [0, 0, 0]


def test_a_child_that_is_no_longer_one_stays(regions):
    ann = spawn(regions[0])
    freed, dead = spawn(regions[0], parent=ann), spawn(regions[0], parent=ann)
    with regions[0].transaction() as tx:
        tx.archive_many([freed, dead])
        tx.despawn(dead)
        tx.revive(freed), tx.detach(freed), tx.archive(freed)
    assert len(regions[0]._engine.state.by_name["_apart"]) == 0
    move(regions, ann, 0, 1)
    assert (archived_in(regions, freed), archived_in(regions, dead)) == ([0], [])


def test_the_archived_children_of_an_adopted_save_go_along(tmp_path):
    with ws.World.open(module(), tmp_path / "save") as world:
        chest = spawn(world, parent=(ann := spawn(world)))
        do(world, lambda tx: tx.archive(chest))
    shutil.move(tmp_path / "save", tmp_path / "data/regions/0/save")
    with ws.Regions.open(module(), tmp_path / "data") as regions:
        move(regions, ann, 0, 1)
        assert archived_in(regions, chest) == [1]


def test_an_archived_child_from_other_code_is_refused():
    class Outlaw(ws.Component):
        banned_in: Annotated[int, ws.RenamedFrom("wanted_in")]

    later = [Outlaw if each is caravans.Outlaw else each for each in caravans.DECLARATIONS[:-2]]
    with ws.Regions.memory(module()) as old, ws.Regions.memory(ws.Module(later, regions=REGIONS)) as new:
        with old[0].transaction() as tx:
            tx.archive(chest := tx.spawn(caravans.Outlaw(2), parent=(ann := tx.spawn(Purse()))))
            tx.transfer(ann, 1)
        post = old[0]._runtime.post
        post.settle(new[1]._runtime.post.receive(post.collect(1)))
        assert (holders(old, ann), archived_in(old, chest), archived_in(new, chest)) == ([0], [0], [])
        assert "wanted_in" in old[0].events(kind="transfer_refused")["events"][0]["payload"]["error"]


def test_what_an_entity_holds_goes_along(tmp_path):
    models = ws.Module(armoury.Position, armoury.Look, static_data=armoury.write_armoury(tmp_path), regions=REGIONS)
    with ws.Regions.memory(models) as regions:
        with regions[0].transaction() as tx:
            knight = tx.spawn(armoury.Look("game:knight"), at=(-1, 0))
            sword, dagger, borrowed = (tx.models.spawn("game:sword") for _ in range(3))
            tx.attach(borrowed, tx.spawn(armoury.Position()))
            for item, holder, socket in (
                (sword, knight, "hand_r"),
                (dagger, sword, "point"),
                (borrowed, sword, "point"),
            ):
                tx.models.attach(item, holder, socket)
        with regions[0].transaction() as tx:
            tx.patch(knight, armoury.Position, x=500)
            tx.transfer(knight, 1)
        regions.deliver()
        rows = regions.sql("select entity_id, region, round(x) x from model_placement order by 1").table.to_pylist()
        assert [tuple(row.values()) for row in rows] == [(sword, 1, 503), (dagger, 1, 503), (borrowed, 0, 503)]
        assert [world.verify() for world in regions.values()] == [[], [], []]


def test_a_family_has_a_limit(regions, monkeypatch):
    monkeypatch.setattr(company, "MAX_FAMILY", 3)
    ann = spawn(regions[0])
    children = [spawn(regions[0], parent=ann) for _ in range(3)]
    with regions[0].transaction() as tx:
        tx.archive(children[0])
        with pytest.raises(ws.LimitExceeded, match="more than 3 entities"):
            tx.transfer(ann, 1)
        tx.detach(children[1])
        assert tx.transfer(ann, 1)


def test_columns_and_bulk_spawns_may_share_its_transaction(regions):
    with regions[0].transaction() as tx:
        traders = tx.spawn_many("game:trader", 300).tolist()
        _, purses = tx.columns(Purse)
        purses.gold[:] = np.arange(300)
        for trader in traders[::2]:
            tx.transfer(trader, 1)
        purses.gold[:] += 1000
    regions.deliver()
    assert [regions[1].get(each, Purse).gold for each in traders[::2]] == list(range(0, 300, 2))
    assert [regions[0].get(each, Purse).gold for each in traders[1::2]] == list(range(1001, 1300, 2))
    assert [holders(regions, each) for each in traders[:2]] == [[1], [0]]
