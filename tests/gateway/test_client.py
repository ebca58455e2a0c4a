import asyncio
import random
import subprocess
import sys

import pytest
from starlette.responses import JSONResponse

import worldstore as ws
from tests.client.relay import Relay
from tests.regions.caravans import Outlaw
from tests.server.process import WAIT_SECONDS, wait_until
from worldstore.client import AsyncClient, Client


def arrived(client, region):
    wait_until(lambda: client.region == region and client.connected)


@pytest.mark.parametrize("entry", ["gateway", 0, 1, 2])
def test_it_connects_to_the_region_of_its_player(land, entry):
    token, player = land.new_player()
    land.move(player, 1, 2)
    with Client(land.directory.get(entry, land.url), token) as client:
        assert client.region == 2
        assert client.call("earn") == [2, 101]


def test_a_new_identity_begins_at_home(land):
    for url in (land.url, land.directory[2]):
        with Client(url, new_identity=True) as client:
            assert (client.region, client.call("earn")) == (0, [0, 101])


@pytest.mark.parametrize("format", ["json", "msgpack"])
def test_it_is_told_of_a_move_and_takes_its_subscriptions_along(land, format):
    token, player = land.new_player()
    residents = {region: land.spawn(region) for region in land.regions}
    with Client(land.url, token, format=format) as client:
        client.subscribe("select * from purse")
        client.subscribe_area(["position"], follow=player, radius=1)
        for region in (1, 2, 0):
            land.move(player, region)
            arrived(client, region)
            rows = land.post(f"/v1/sql?region={region}", {"sql": "select entity_id from purse"}).json()["rows"]
            assert set(client.cache["purse"]) == {int(id) for (id,) in rows}
            assert client.cache["position"].keys() & residents.values() == {residents[region]}
            assert client.call("earn")[1] == client.cache["purse"][player].gold


def test_it_follows_any_entity_or_stays_in_a_region(land):
    async def main():
        entity = land.spawn(1)
        async with (
            AsyncClient(land.url, follow=entity) as follower,
            AsyncClient(land.url, region=1) as through_gateway,
            AsyncClient(land.directory[2], region=1) as through_region,
            AsyncClient(land.directory[1], land.new_player()[0], follow=None) as visitor,
        ):
            await follower.subscribe("select * from purse where entity_id = ?", [entity])
            land.move(entity, 2)
            await asyncio.to_thread(arrived, follower, 2)
            assert entity in follower.cache["purse"]
            assert (through_gateway.region, through_region.region, await visitor.call("where")) == (1, 1, 1)
            assert len(await through_gateway.sql("from purse where entity_id = ?", [entity])) == 0

    asyncio.run(main())


def test_calls_in_flight_run_once_and_in_order_across_moves(land):
    with Client(land.url, new_identity=True) as client:
        goals = [number // 5 % 3 if number % 5 == 0 else None for number in range(60)]
        futures = [client.submit("earn", then_to=goal) for goal in goals]
        results = [future.result(WAIT_SECONDS) for future in futures]
    assert [gold for _, gold in results] == list(range(101, 161))
    assert [region for region, _ in results[1::5]] == [0, 1, 2] * 4


def test_calls_run_once_though_connections_are_cut_between_moves(land):
    token, player = land.new_player()
    real, chance = dict(land.directory), random.Random(3)
    relays = {region: Relay(int(url.rpartition(":")[2])) for region, url in real.items()}
    try:
        land.directory.update({region: relay.url for region, relay in relays.items()})
        with Client(land.url, token) as client:
            for relay in relays.values():
                relay.cut = lambda direction, data: 0 if b"result" in data and chance.random() < 0.5 else None
            futures = [client.submit("earn", then_to=chance.randrange(3)) for _ in range(30)]
            assert [future.result(WAIT_SECONDS)[1] for future in futures] == list(range(101, 131))
        assert sum(relay.cuts["down"] for relay in relays.values()) > 3
    finally:
        land.directory.update(real)
        for relay in relays.values():
            relay.__exit__()
    assert land.gold(player) == 130


def test_after_a_refused_transfer_the_calls_go_on_where_they_were(land):
    token, player = land.new_player()
    with land.regions[0].transaction() as tx:
        tx.set(player, Outlaw(wanted_in=1))
    with Client(land.url, token) as client:
        with land.held():
            assert client.call("earn", then_to=1) == [0, 101]
            later = client.submit("earn")
            wait_until(lambda: any(call.declined for call in list(client._link.protocol.calls.sent.values())))
        assert later.result(WAIT_SECONDS) == [0, 102]


def test_events_come_from_each_region_in_turn(land):
    for _ in range(5):  # so that the regions' numbers differ
        land.call("give", {"to": land.spawn(0)})
    heard = []
    with Client(land.url, new_identity=True) as client:
        client.subscribe_events(
            lambda event: heard.append([event.payload.region, event.payload.gold]), kinds=["earned"]
        )
        results = [client.call("earn", then_to=goal) for goal in (1, None, 2, 0, None)]
    assert heard == results == [[0, 101], [1, 102], [1, 103], [2, 104], [0, 105]]


@pytest.mark.parametrize("format", ["json", "msgpack"])
def test_a_call_for_an_entity_elsewhere_is_forwarded(land, format):
    entity, other = land.spawn(0), land.spawn(0)
    land.move(entity, 1, 2)
    with Client(land.directory[0], new_identity=True, format=format) as client:
        assert client.call("give", to=entity, then_to=1) == [2, 101]
        assert client.call("give", to=entity) == [1, 102]
        with pytest.raises(ws.ConstraintViolation, match="No transaction spans"):
            client.call("compare", one=entity, other=other)
        assert client.call("where") == 0
        with land.held():
            client.call("give", to=other, then_to=1)
            pending = client.submit("give", to=other)
            wait_until(lambda: client._link._forwarder._tasks)
            client.close()
        assert pending.exception().code == "outcome_unknown"


@pytest.mark.parametrize("entry", ["gateway", 0])
def test_it_finds_a_region_that_restarts_elsewhere(land, entry):
    token, player = land.new_player()
    stranger = land.spawn(1)
    with Client(land.directory.get(entry, land.url), token) as client, Client(land.url, token, region=0) as other:
        client.subscribe("select * from purse where entity_id = ?", [player])
        with land.down(1):
            client.call("earn", then_to=1)
            waiting, forwarded = client.submit("earn"), other.submit("give", to=stranger)
            wait_until(lambda: client.region == 1)
        assert (waiting.result(WAIT_SECONDS), forwarded.result(WAIT_SECONDS)) == ([1, 102], [1, 101])
        assert client.cache["purse"][player].gold == 102


def test_it_still_follows_after_a_reset(land):
    token, player = land.new_player()
    with Client(land.url, token) as client:
        client.subscribe("select * from purse where entity_id = ?", [player])
        engine = land.regions[0]._engine
        with engine.reading():
            engine.watcher._reset("reloaded")
        client.call("earn")
        land.move(player, 2)
        arrived(client, 2)
    wait_until(lambda: not land.regions[2]._engine.watcher._routers)


@pytest.mark.parametrize("options", [{"follow": "me"}, {"follow": -1}, {"follow": 5, "region": 1}, {"region": "1"}])
def test_wrong_options(options):
    with pytest.raises(ws.UsageError, match="follow"):
        AsyncClient("http://127.0.0.1:1", **options)


def test_a_first_connection_fails_at_once(land):
    for url in (land.url, land.directory[0]):
        with pytest.raises(ws.NotFound, match="no region 7"):
            Client(url, region=7)
        with pytest.raises(ws.Unauthorized):
            Client(url, "forged")
    with pytest.raises(ws.Error, match="Region 1 is down"):
        Client(land.new_gateway({0: land.directory[0]}), region=1)


@pytest.mark.slow
def test_the_command_line_goes_through_a_gateway(land):
    def run(*words, url=land.url):
        command = [sys.executable, "-m", "worldstore", *words, "--url", url, "--token", land.admin_token]
        return subprocess.check_output(command, text=True, timeout=60)

    entity = land.spawn(2)
    assert "101" in run("call", "give", f'{{"to": {entity}}}')
    assert "101" in run("sql", f"select gold from purse where entity_id = {entity}", url=f"{land.url}/regions/2")

    async def of_all_regions(request):
        return JSONResponse({"regions": {"0": 1}, "columns": [{"name": "n", "type": "INTEGER"}], "rows": [[77]]})

    assert "77" in run("sql", "select 77", url=land.new_gateway(mounted=[("/v1/sql", of_all_regions)]))


@pytest.mark.slow
def test_it_is_told_when_its_entity_leaves_with_a_large_family(land):
    with land.regions[0].transaction() as tx:
        parent = tx.spawn("game:trader")
        children = [tx.spawn("game:trader", parent=parent) for _ in range(300)]
    with Client(land.url, follow=children[-1]) as client:
        land.move(parent, 1)
        arrived(client, 1)


def test_a_service_has_no_player_to_follow(land):
    token = land.post("/v1/tokens", {"name": "watcher", "role": "backup"}, url=land.directory[2]).json()["token"]
    for each in (token, land.admin_token):
        with Client(land.directory[2], each) as client:
            assert client.region == 2


def test_a_player_who_is_despawned_abroad_begins_again_at_home(land):
    token, player = land.new_player()
    land.move(player, 1, 2)
    with Client(land.url, token) as client:
        with land.regions[2].transaction() as tx:
            tx.despawn(player)
        arrived(client, 0)
        assert client.call("earn", then_to=1) == [0, 101]
        arrived(client, 1)
        assert client.call("me") != player
    assert land.call("earn", token=token) == [1, 102]
