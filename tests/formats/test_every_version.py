import shutil
import tarfile
from datetime import timedelta
from pathlib import Path

import pytest

import worldstore as ws
from tests.formats import branches
from tests.formats.annex import FRIEND, Badge, Purse, open_annex
from tests.formats.museum import GHOST, HELMET, OWNER, Doors, Exhibit, Position, Visit, open_museum
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.storage.envelope import FORMAT_VERSION
from worldstore.world.gateway import Gateway

CASE, VASE, GHOST_ID, HELMET_ID = (3 << 56 | number for number in (1, 2, 3, 4))


def unpack(version, folder):
    with tarfile.open(Path(__file__).with_name(f"version-{version}.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def data(request, tmp_path):
    return unpack(request.param, tmp_path) / "data"


@pytest.fixture(params=range(2, FORMAT_VERSION + 1))
def later(request, tmp_path):
    return unpack(request.param, tmp_path)


def check_opening_day(world):
    with world.transaction() as tx:
        assert (tx.child(CASE, "vase"), tx.variant(VASE), tx.tags(VASE), tx.owner(VASE)) == (
            VASE,
            "blue",
            ("fragile",),
            OWNER,
        )
        assert (repr(tx.get(HELMET_ID, Exhibit)), tx.get(GHOST_ID, Exhibit).number) == (repr(HELMET), 7)
    assert Gateway(world).call(ADMIN_CALLER, "visit", {"guest": "first"}, "ticket") == (4, 1)
    assert world.verify() == []


@pytest.mark.parametrize("checkpoints", [True, False])
def test_a_data_folder_opens_whole(data, checkpoints):
    if not checkpoints:
        shutil.rmtree(data / "checkpoints")
    with open_museum(data, GHOST) as world:
        check_opening_day(world)
        with world.transaction() as tx:
            assert (list(tx.table(Visit)), tx.table(Doors).get().open) == (
                [Visit(1, "first"), Visit(3, "second")],
                True,
            )
            crowd = tx.query(Position, Exhibit)[1:]
            assert [position for _, position, _ in crowd] == [Position(x + 0.5, x + 1) for x in range(400, 800, 2)]
            assert {exhibit.twin for *_, exhibit in crowd} == {HELMET_ID}
            assert (repr(tx.get(3 << 56 | 405, Exhibit)), tx.spawn()) == (repr(HELMET), 3 << 56 | 406)
        assert [event["payload"]["guest"] for event in world.events(tag="door")["events"]] == [
            "first",
            "rewound",
            "second",
        ]
        with world.as_of(5) as past:
            assert past.sql("select guest from visit order by id").column(0).to_pylist() == ["first", "rewound"]


def test_a_snapshot_restores_into_an_empty_folder(data, tmp_path):
    with open_museum(tmp_path / "empty", GHOST) as world:
        world.restore(data / "snapshots" / "opening.duckdb")
        check_opening_day(world)


def check_annex(world):
    tips = [event["payload"]["gold"] for event in world.as_caller(OWNER).events()["events"]]
    world.advance(timedelta(days=1))
    with world.transaction() as tx:
        assert (tips, tx.get(tx.player(OWNER), Purse).gold, tx.online()) == ([1, 2], 1103, [])
        assert (tx.revive(2), tx.get(2, Purse).gold) == (True, 9)
    assert world.verify() == []


def test_archives_players_and_schedules_open_whole(later):
    with open_annex(later / "annex", Badge) as world:
        changes = "select after.gold from purse_changes where entity_id = 1 order by tx"
        assert world.sql(changes, history=True).column(0).to_pylist() == [0, 1, 3]
        with world.as_of(3) as past:
            assert past.get(1, Purse).gold == 0
        check_annex(world)
        with world.transaction() as tx:
            assert (tx.get(1, Badge).rank, tx.get(tx.player(FRIEND), Purse).gold) == (4, 5)


def test_a_shipment_restores_and_an_export_goes_on(later):
    with open_annex(later / "empty") as world:
        world.restore_shipped(later / "shipped")
        check_annex(world)
    with open_annex(later / "annex") as world:
        assert world.export(later / "export").events == 3  # the friend came, was tipped and left


@pytest.fixture(params=range(3, FORMAT_VERSION + 1))
def latest(request, tmp_path):
    return unpack(request.param, tmp_path)


def test_tasks_tokens_and_failures_open_whole(latest):
    kept, revoked = (latest / "office/tokens.txt").read_text().split()
    with branches.open_office(latest) as world:
        assert (world.run_tasks(), world.call("world.retry_tasks"), world.run_tasks()) == (2, 1, 1)
        assert world.as_token(kept).sql("select gold from purse").column(0).to_pylist() == [7]
        with pytest.raises(ws.Unauthorized):
            world.as_token(revoked)
        assert [ban["identity"] for ban in world.bans.list()] == [FRIEND]
        assert (world.sql("select reducer from failures").column(0).to_pylist(), world.verify()) == (["share"], [])


@pytest.mark.parametrize("restored", [False, True])
def test_regions_open_with_what_was_in_transit(latest, restored):
    with branches.open_wings(latest) as wings:
        if restored:
            wings.deliver()
            wings.restore("moving")
        wings.deliver()
        with wings[1].transaction() as tx:
            assert tx.revive(4)
        purses = wings.sql("select region, gold from purse order by entity_id").table
        assert purses.to_pydict() == {"region": [1, 0, 1, 1], "gold": [10, 20, 35, 1]}
        assert [world.verify() for world in wings.values()] == [[], []]
