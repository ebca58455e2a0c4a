import pytest

import worldstore as ws
from tests.server import arena
from tests.server.process import Server, failure
from worldstore.world import entity_history
from worldstore.world.gateway import Gateway

pytestmark = pytest.mark.slow


@pytest.fixture
def world(tmp_path):
    with ws.World.open(arena.module(), tmp_path) as world:
        yield world


def history(world, entity, after=0, limit=20):
    page = Gateway(world).entity_history(entity, after, limit)
    return page["after"], [(each["tx"], each["changes"]) for each in page["transactions"]]


def test_rows_and_whole_columns_are_found_newest_first(world):
    with world.transaction() as tx:
        herd = tx.spawn_many("game:boar", 2000, at=[(n, 0, 0) for n in range(2000)]).tolist()
    with world.transaction() as tx:
        tx.columns(arena.Position)[1].x += 0.5
    world.call("hurt", target=herd[8], amount=1)
    world.call("hurt", target=herd[7], amount=3)
    world.call("transfer", id="a key of another table", source=herd[7], target=1, amount=1)
    with world.transaction() as tx:
        tx.despawn_many(herd)
    assert history(world, herd[7]) == (
        0,
        [
            (7, {"position": None, "health": None}),
            (5, {"health": {"current": 7}}),
            (3, {"position": {"x": 7.5}}),
            (2, {"position": {"x": 7.0, "y": 0.0, "z": 0.0}, "health": {"current": 10}}),
        ],
    )
    assert history(world, herd[-1] + 1) == (0, [])


def test_the_reply_says_how_far_each_bound_let_it_search(world, monkeypatch):
    for _ in range(5):
        world.call("hurt", target=1, amount=1)
        world.checkpoint()

    def found(**options):
        after, entries = history(world, 1, **options)
        return after, [tx for tx, _ in entries]

    assert found() == (0, [6, 5, 4, 3, 2, 1])
    assert found(limit=2) == found(after=4) == (4, [6, 5])
    assert found(after=99) == (6, [])
    monkeypatch.setattr(entity_history, "SEARCHED_TRANSACTIONS", 3)
    assert found() == (3, [6, 5, 4])
    monkeypatch.setattr(entity_history, "SEARCHED_BYTES", 1)
    assert found() == (5, [6])


def test_a_restore_is_listed_and_the_archive_is_not_searched(tmp_path):
    with Server(tmp_path) as server:
        server.call("hurt", target=1, amount=1)
        server.result("restore", to_tx=1)
        page = server.admin.get("/v1/entities/1/history").json()
        assert [each["reducer"] for each in page["transactions"]][:2] == ["world.restore", "hurt"]
        server.result("compact", keep_transactions=0)
        page = server.admin.get("/v1/entities/1/history").json()
        assert page["after"] > 0 and all(each["tx"] > page["after"] for each in page["transactions"])


def test_it_is_the_admins_and_checks_its_input(server):
    assert failure(server.anonymous.get("/v1/entities/1/history")) == (401, "missing_token")
    assert failure(server.player.get("/v1/entities/1/history")) == (403, "forbidden")
    for path in ("x/history", "-1/history", f"{2**64}/history", "1/history?limit=10001", "1/history?after=-1"):
        assert failure(server.admin.get(f"/v1/entities/{path}"))[0] == 422
