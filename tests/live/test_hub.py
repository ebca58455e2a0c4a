import itertools

import pytest

import worldstore as ws
from tests.live.cache import Watcher
from tests.live.town import PEOPLE, Chat, Health, PartyMember, Position, town
from worldstore.live import hub as hub_module
from worldstore.live import query_view, routing
from worldstore.live.area_view import Area
from worldstore.live.event_view import Events
from worldstore.server.failures import TooSlow
from worldstore.server.live.replies import JSON
from worldstore.tables.grid import pack_chunk

IN_CHUNK = "select h.* from health h join position p using (entity_id) where p.chunk_index = ?"


def spawn(world, count=1, x=0.0):
    return world.call("world.spawn", at=(x, 0), patch={"position": {}, "health": {}}, count=count)


def test_an_entity_that_only_moves_out_of_the_chunk_gives_exactly_one_delete():
    with town() as (world, hub):
        spawn(world)
        watcher = Watcher(hub, None)
        id = watcher.subscribe(IN_CHUNK, pack_chunk(0, 0, 0))
        world.call("world.patch", entity=1, patch={"position": {"x": 3.9}})
        assert watcher.read() == []
        world.call("world.patch", entity=1, patch={"position": {"x": 4}})
        (update,) = watcher.read()
        assert update["changes"] == [{"id": id, "tables": {"health": {"deletes": [{"entity_id": "1"}]}}}]


def test_rows_are_withdrawn_when_a_membership_ends():
    with town() as (world, hub):
        with world.transaction() as tx:
            tx.table(Chat).insert(Chat(1, 7))
            tx.table(PartyMember).insert(PartyMember(7, PEOPLE[0]))
        member, stranger = (Watcher(hub, person) for person in PEOPLE[:2])
        assert [len(each.rows(each.subscribe("from chat"))) for each in (member, stranger)] == [1, 0]
        with world.transaction() as tx:
            tx.table(PartyMember).delete(7, PEOPLE[0])
        assert member.read()[0]["changes"][0]["tables"] == {"chat": {"deletes": [{"id": 1}]}}
        assert stranger.read() == []


def test_a_commit_looks_only_at_the_subscriptions_that_it_may_affect(monkeypatch):
    with town() as (world, hub):
        spawn(world)
        watcher = Watcher(hub, None)
        for number in range(2, 30):
            watcher.subscribe("from health where entity_id = ?", number)
            watcher.subscribe("from health where herd = ?", number)
            watcher.subscribe(IN_CHUNK, pack_chunk(0, number, 0))
            watcher.subscribe(Area(("health",), center=(number * 50, 0), radius=9))
        routed = []
        monkeypatch.setattr(hub, "_route_row", lambda *given: routed.append(given))
        world.call("world.patch", entity=1, patch={"health": {"current": 1, "herd": 1}, "position": {"x": 1}})
        with world.transaction() as tx:
            tx.columns(Health)[1].current += 1
            tx.columns(Position)[1].x += 1
        assert routed == []
        world.call("world.patch", entity=1, patch={"health": {"herd": 2}})
        assert routed != []


def test_a_change_is_encoded_once_for_all_who_get_it(monkeypatch):
    with town() as (world, hub):
        spawn(world)
        watchers = [Watcher(hub, person) for person in (None, *PEOPLE)]
        for watcher, sql in zip(watchers, ["from health"] * 3 + ["from health where current > 0"], strict=True):
            watcher.subscribe(sql)
        encoded, encode = [], JSON.encode
        monkeypatch.setattr(JSON, "encode", lambda value: encoded.append(value) or encode(value))
        world.call("world.patch", entity=1, patch={"health": {"current": 1}})
        assert [len(watcher.read()) for watcher in watchers] == [1] * 4
        assert [sum(key in value for value in encoded) for key in ("current", "health")] == [1, 2]


def test_a_restore_or_a_fault_resets_the_subscriptions_and_the_commit_stands(tmp_path, monkeypatch):
    with town(data=tmp_path) as (world, hub):
        spawn(world)
        watcher = Watcher(hub, None)
        watcher.subscribe("from health")
        world.reload()
        world.restore(to=1)
        watcher.read()
        assert watcher.rows(watcher.subscribe("from health")) == []
        monkeypatch.setattr(routing.Router, "watching", None)
        (entity,) = spawn(world)
        assert (watcher.read(), watcher.resets, world.get(entity, Health)) == ([], ["restored", "failed"], Health())


def test_an_outbox_that_nobody_empties_ends_its_subscriptions():
    with town(limits={"client_queue_bytes": 640}) as (world, hub):
        watcher = Watcher(hub, None)
        watcher.subscribe("from health")
        for _ in range(5):
            spawn(world, 6)
        assert (len(watcher.subscriber.outbox), watcher.subscriber.overflowed, hub._views) == (2, True, {})


def test_a_filter_beyond_any_double_resets_nobody():
    with town() as (world, hub):
        watcher = Watcher(hub, None)
        id = watcher.subscribe("from health where current * " + " * ".join(["9" * 36] * 10) + " > 1e0")
        spawn(world)
        watcher.read()
        assert (watcher.resets, len(watcher.rows(id))) == ([], 1)


def test_subscriptions_that_take_the_writers_time_end_and_the_others_go_on(monkeypatch):
    with town() as (world, hub):
        greedy, modest, admin = (Watcher(hub, person) for person in (*PEOPLE[:2], ws.ADMIN))
        for watcher in (greedy, admin):
            watcher.subscribe("from health where current > 0")
        id = modest.subscribe("from health")
        now = [0.0]
        settle = query_view.QueryView.settle

        def slowly(view, changes):
            now[0] += 0 if (modest.subscriber, id) in view.subscribers else 6
            return settle(view, changes)

        monkeypatch.setattr(hub_module, "perf_counter", lambda: now[0])
        monkeypatch.setattr(query_view.QueryView, "settle", slowly)
        for _ in range(2):
            spawn(world)
        assert [each.subscriber.too_costly for each in (greedy, modest, admin)] == [True, False, False]
        assert (greedy.subscriber.views, len(modest.read()), len(modest.rows(id))) == ({}, 2, 2)


def test_a_subscription_that_is_slow_to_start_is_refused():
    with town(limits={"subscription_seconds": 1}) as (world, hub), pytest.MonkeyPatch.context() as patch:
        spawn(world, 3)
        patch.setattr(query_view, "perf_counter", itertools.count().__next__)
        with pytest.raises(ws.Error, match="takes too long"):
            Watcher(hub, None).subscribe("from health")
        assert (hub._views, hub._routers) == ({}, {})


def test_the_keys_of_a_clients_subscriptions_are_bounded_together():
    with town(limits={"subscription_keys": 500}) as (_, hub):
        watcher, area = Watcher(hub, None), Area(("health",), follow=1, chunks=5)
        id = watcher.subscribe(area)
        for wanted in ([area], ["from health where herd in ?", [*range(200)]], [Events(tags=("x" * 9000,))]):
            with pytest.raises(ws.Error, match="subscription_keys"):
                watcher.subscribe(*wanted)
        watcher.unsubscribe(id)
        watcher.subscribe(area)


def test_lists_and_the_copies_in_one_update_are_bounded():
    with town() as (world, hub):
        watcher = Watcher(hub, None)
        with pytest.raises(ws.Error, match="10000 constants"):
            watcher.subscribe("from health where herd in $1 or current in $1", [1] * 5001)
        watcher.subscribe("from health")
        spawn(world, 9)
        assert JSON.size(watcher.subscriber.outbox[0][1], 100) > 100
        watcher.subscribe("from health")
        spawn(world, 9)
        with pytest.raises(TooSlow):
            JSON.size(watcher.subscriber.outbox[0][1], 100)


@pytest.mark.parametrize(
    ("wanted", "code"),
    [
        ("from health", "too_many_rows"),
        ("from position where x = 7", "too_many_rows"),
        (Area(("health",), center=(0, 0), radius=1), "too_many_rows"),
        (Area(("health",), center=(0, 0), radius=1e18), "area_too_large"),
        (Area(("health",), center=(0, 0), chunks=32), "area_too_large"),
        (Area(("health",), center=(0, 0), radius=float("nan")), "invalid_area"),
        (Area(("health",), center=(0, 0), radius=1, chunks=1), "invalid_area"),
        (Area(("health",), center=(0, 0, 0), radius=1), "invalid_coordinate"),
        (Area(("health",), center=(float("inf"), 0), radius=1), "invalid_coordinate"),
        (Area(("health",), center=(0, 0), space=-1, radius=1), "out_of_range"),
        (Area(("health",), radius=1), "invalid_area"),
        (Area(("health",), follow="-1", radius=1), "invalid_area"),
        (Area((), follow=1, radius=1), "invalid_area"),
        (Area(("health",), follow=1, radius=1, spatial="health"), "invalid_area"),
        (Area(("brain",), follow=1, radius=1), "unknown_component"),
        (Area(("purse",), follow=1, radius=1), "unknown_component"),
        (Events(kinds=("thought",)), "unknown_event"),
    ],
)
def test_a_wrong_or_oversized_subscription_leaves_nothing(wanted, code):
    with town(limits={"subscription_rows": 2}) as (world, hub):
        spawn(world, 11)
        with pytest.raises(ws.Error) as raised:
            Watcher(hub, None).subscribe(wanted)
        assert (raised.value.code, hub._views, hub._routers) == (code, {}, {})


@pytest.mark.parametrize("sql", ["from health where herd = 7", "from health where entity_id = 1 and herd = 7"])
def test_a_lone_subscription_hears_of_a_row_that_comes_and_goes_by_the_quickest_commit(sql):
    with town() as (world, hub):
        spawn(world)
        watcher = Watcher(hub, None)
        id = watcher.subscribe(sql)
        for herd in (1, 2, 7, 8, 7, None):
            with world.transaction() as tx:
                tx.remove(1, Health) if herd is None else tx.patch(1, Health, herd=herd)
            watcher.read()
            assert len(watcher.rows(id)) == (herd == 7)
