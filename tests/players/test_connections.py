import pytest

import worldstore as ws
from tests.players.tavern import ANN, BOB, Purse, around, module, online, visits
from tests.schedules.clockwork import crashed
from worldstore.engine import presence


def test_hooks_run_for_each_connection_and_the_last_makes_a_player_away(world):
    with world.connect(ANN):
        with world.connect(ANN), world.connect(BOB):
            assert online(world) == [ANN, BOB]
            assert world.sql("select identity from connections order by id")[0].to_pylist() == [ANN, ANN, BOB]
        assert world.sql("select * from players order by 2").to_pylist() == [
            {"identity": ANN, "entity_id": 1, "online": True},
            {"identity": BOB, "entity_id": 3, "online": False},
        ]
        assert around(world) == [1, 2]
    assert visits(world) == ["a in 1", "a in 2", "b in 1", "b out 0", "a out 1", "a out 0"]
    assert (online(world), around(world)) == ([], [])


def test_a_bare_world_records_the_events_for_the_admin_alone():
    with ws.World.memory(ws.Module()) as world:
        with world.connect(ANN) as ann, world.connect(ws.ADMIN):
            assert ann.events()["events"] == []
        payload = {"identity": ANN, "connection": "1"}
        events = [(event["kind"], event["payload"]) for event in world.events()["events"]]
        assert events == [("connected", payload), ("disconnected", payload)]


def test_a_world_cannot_declare_a_built_in_event():
    class Connected(ws.Event, public=True):
        pass

    with pytest.raises(ws.InvalidWorld, match="'connected' is built in"):
        ws.Module(Connected)


def test_a_refused_connection_changes_nothing():
    @ws.on_connect
    def ban(tx: ws.Transaction) -> None:
        raise ws.Rejected("banned", f"With {tx.get(tx.player(tx.caller), Purse).gold} gold?")

    with ws.World.memory(module(ban)) as world:
        with pytest.raises(ws.Rejected, match="With 5 gold"), world.connect(ANN):
            pass
        assert world.tx == 1


def test_a_failing_on_disconnect_is_rolled_back_and_the_connection_ends(caplog):
    with ws.World.memory(module(ws.on_disconnect(lambda tx: 1 / 0))) as world:
        with world.connect(ANN):
            pass
        assert (visits(world), online(world), around(world)) == (["a in 1"], [], [])
        assert [event["kind"] for event in world.events()["events"]] == ["connected", "disconnected"]
        presence.disconnect(world._engine, 1)
        assert world.tx == 3
    assert "ZeroDivisionError" in caplog.text


def test_a_close_or_the_start_after_a_crash_ends_connections_once(tmp_path):
    @ws.on_connect
    def light(tx: ws.Transaction) -> None:
        tx.patch(tx.player(tx.caller), Purse, gold=tx.spawn(persistence="Session"))

    @ws.on_disconnect
    def snuff(tx: ws.Transaction) -> None:
        tx.despawn(tx.get(tx.player(tx.caller), Purse).gold)

    data, code = tmp_path / "data", module(light, snuff)
    with ws.World.open(code, data) as world, world.connect(ANN):
        copy, migrating = crashed(data), crashed(data, "migrating")
        world.close()
    with ws.World.open(ws.Module(*[table.cls for table in code.tables]), crashed(data, "without_hooks")) as world:
        assert visits(world) == ["a in 1", "a out 0"]

    class Added(ws.Component):
        pass

    for folder, source in ((data, code), (copy, code), (copy, code), (migrating, module(light, snuff, Added))):
        with ws.World.open(source, folder) as world:
            assert (visits(world), online(world), around(world)) == (["a in 1", "a out 0"], [], [])


def test_after_a_restore_the_rows_match_who_is_connected(tmp_path):
    with ws.World.open(module(), tmp_path / "data") as world:
        with world.connect(ANN):
            world.snapshots.create("then")
        with world.connect(BOB):
            restored = world.restore("then")
            assert (visits(world), online(world), around(world)) == (["a in 1", "a out 0", "b in 1"], [BOB], [5, 6])
            assert (world.tx, world.events()["events"][-1]["tx"]) == (restored.tx, restored.tx)
            copy = crashed(tmp_path / "data")
        assert (online(world), world.verify()) == ([], [])
    with ws.World.open(module(), copy) as world:
        assert visits(world)[-2:] == ["b in 1", "b out 0"]
