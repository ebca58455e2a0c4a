import http.client
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import pytest
from starlette.responses import JSONResponse

import worldstore as ws
from tests.gateway.land import Land
from tests.server.process import failure, wait_until
from worldstore.client.trail import Trail
from worldstore.cluster.gateway import routing, upstream


@pytest.mark.parametrize(
    ("query", "region"),
    [("", 0), ("?region=2", 2), ("?x=5&z=0", 1), ("?x=330&y=0", 2), ("?x=-1&z=0", 0), ("?x=5&y=9&z=0&space=5", 2)],
)
def test_a_call_goes_to_the_place_that_it_names(land, query, region):
    reply = land.post(f"/v1/call/where{query}")
    assert (reply.json()["result"], reply.headers["worldstore-region"]) == (region, str(region))
    assert land.get(f"/v1/locate{query}").json() == {"region": region, "url": land.directory[region], "entity": None}


def test_calls_and_reads_find_an_entity_wherever_it_goes(land):
    entity = land.spawn(1)
    for region in (1, 2, 0, 1):
        land.move(entity, region)
        assert land.call(f"where?entity={entity}") == region
        assert land.call("give", {"to": entity})[0] == region
        assert land.get(f"/v1/entities/{entity}").json()["components"]["purse"]["gold"] == land.gold(entity)
        assert land.get(f"/v1/entities/{entity}/history").headers["worldstore-region"] == str(region)
        assert land.get(f"/v1/locate?entity={entity}").json()["url"] == land.directory[region]
    assert land.gold(entity) == 104


def test_a_players_call_runs_where_their_entity_is(land):
    token, player = land.new_player()
    land.move(player, 1, 2)
    assert land.call("earn", token=token) == [2, 101]
    assert land.get("/v1/locate", token=token).json() == {"region": 2, "url": land.directory[2], "entity": str(player)}
    batch = land.post("/v1/batch", {"atomic": True, "calls": [{"reducer": "earn"}] * 2}, token=token)
    assert [each["result"] for each in batch.json()["results"]] == [[2, 102], [2, 103]]
    # One that needs only someone else's entity goes there, and the next is back with the player.
    assert land.call("give", {"to": land.spawn(1)}, token=token) == [1, 101]
    assert land.call("where", token=token) == 2


def test_a_near_query_goes_to_the_region_of_its_point(land):
    entity = land.spawn(2, x=400)
    assert [each["entity_id"] for each in land.get("/v1/near?x=401&z=0&radius=2").json()["entities"]] == [str(entity)]
    assert land.get("/v1/near?x=401&z=0&radius=2&region=1").json()["entities"] == []


def test_a_call_waits_for_an_entity_in_transit(land, monkeypatch):
    entity, waited, turn = land.spawn(0), threading.Event(), Trail.turn
    monkeypatch.setattr(Trail, "turn", lambda *given: (waited.set(), turn(*given))[1])
    with ThreadPoolExecutor() as pool:
        with land.held():
            land.call("travel", {"who": entity, "region": 2})
            reply = pool.submit(land.call, "give", {"to": entity})
            assert waited.wait(20)
        assert reply.result() == [2, 101]


def test_the_wait_is_bounded(land, monkeypatch):
    entity = land.spawn(0)
    monkeypatch.setattr(routing, "TRANSIT_SECONDS", 0.01)
    with land.held():
        land.call("travel", {"who": entity, "region": 2})
        assert failure(land.post("/v1/call/give", {"to": entity})) == (503, "entity_in_transit")
    assert land.gold(entity) == 100


def test_the_hops_are_bounded():
    trail = Trail(0, 2, 10)
    with pytest.raises(ws.Error, match="sent on 19 times"):
        for hop in range(19):
            trail.turn({"code": "entity_moved", "region": 1 - hop % 2, "entity": "5", "by_reducer": True})


@pytest.mark.parametrize("named", [False, True])
def test_a_call_that_needs_two_regions_is_refused_until_they_are_one(land, named):
    one, other = land.spawn(1), land.spawn(2)
    path, body = "/v1/call/compare" + (f"?entity={one}" if named else ""), {"one": one, "other": other}
    for _ in range(2):
        reply = land.post(path, body, key=f"two {one}")
        assert failure(reply) == (409, "several_regions")
        assert all(str(entity) in reply.json()["error"]["message"] for entity in (one, other))
    land.move(other, 1)
    assert land.post(path, body, key=f"two {one}").json()["result"] == 0


def test_a_batch_that_uses_what_it_has_transferred(land):
    entity = land.spawn(0)
    calls = [{"reducer": "give", "args": {"to": entity, "then_to": 1}}, {"reducer": "give", "args": {"to": entity}}]
    assert failure(land.post("/v1/batch", {"calls": calls, "atomic": True})) == (409, "several_regions")
    land.move(entity, 2)
    (refused,) = land.post("/v1/batch", {"calls": calls[1:]}).json()["results"]
    assert (refused["error"]["code"], refused["error"]["url"]) == ("entity_moved", land.directory[2])
    assert land.gold(entity) == 100


def test_a_region_tells_where_to_ask(land):
    entity = land.spawn(0)
    land.move(entity, 2)
    here = {"url": land.directory[0]}
    paths = (f"/v1/entities/{entity}", f"/v1/locate?entity={entity}")
    for reply in (land.post("/v1/call/give", {"to": entity}, **here), *(land.get(path, **here) for path in paths)):
        error = reply.json()["error"]
        assert (reply.status_code, error["region"], error["url"]) == (421, 2, land.directory[2])
    assert land.get("/v1/regions", **here).json() == land.get("/v1/regions", token="").json()


def test_the_list_of_regions_has_the_map(land):
    listed = land.get("/v1/regions").json()
    assert (listed["home"], listed["chunk_size"]) == (0, 32)
    area = {"space": 0, "x": [0, 9], "z": [-(2**23), 2**23 - 1]}
    assert listed["regions"][1] == {"id": 1, "url": land.directory[1], "areas": [area]}


def test_a_regions_own_routes_are_reached_by_its_number(land):
    entity = land.spawn(2)
    query = {"sql": "select count(*) from purse where entity_id = ?", "params": [entity]}
    assert land.post("/v1/sql?region=1", query).json()["rows"] == [[0]]
    assert land.post("/regions/2/v1/sql", query).json()["rows"] == [[1]]
    assert land.post(f"/v1/sql?entity={entity}", query).json()["rows"] == [[1]]
    job = land.post("/v1/jobs?region=2", {"kind": "verify"})
    wait_until(lambda: land.get(job.headers["location"]).json()["state"] == "done")
    assert land.send("HEAD", "/v1/schema").status_code == 200


def test_a_mounted_route_answers_for_the_cluster(land):
    async def everywhere(request):
        if request.method == "DELETE":
            raise ws.Rejected("no")
        return JSONResponse(request.url.path)

    url = land.new_gateway(mounted=[("/v1/snapshots", everywhere)])
    assert land.get("/v1/snapshots/a", url=url).json() == "/v1/snapshots/a"
    assert failure(land.send("DELETE", "/v1/snapshots/a", url=url)) == (409, "no")
    assert land.get("/v1/snapshots?region=1", url=url).json() == {"snapshots": []}


@pytest.mark.parametrize(
    ("request_line", "token", "expected"),
    [
        ("POST /v1/call/where?region=7", None, (404, "unknown_region")),
        ("POST /regions/east/v1/call/where", None, (422, "wrong_type")),
        ("POST /regions/1/v1/call/where?region=1", None, (422, "invalid_place")),
        ("POST /v1/call/where?region=1&entity=1", None, (422, "invalid_place")),
        ("POST /v1/call/where?region=1&region=2", None, (422, "repeated_parameter")),
        ("POST /v1/call/where?regoin=1", None, (422, "unknown_parameter")),
        ("POST /v1/call/where?hop=1", None, (422, "unknown_parameter")),
        ("POST /v1/call/where?x=1", None, (422, "missing_argument")),
        ("POST /v1/call/where?x=nan&z=0", None, (422, "invalid_coordinate")),
        ("POST /v1/call/where?x=east&z=0", None, (422, "wrong_type")),
        ("POST /v1/call/where?entity=-1", None, (422, "out_of_range")),
        ("POST /v1/call/wh%3Fere", None, (404, "unknown_reducer")),
        ("POST /v1/call/where", "", (401, "missing_token")),
        ("POST /v1/call/where", "forged", (401, "invalid_token")),
        ("GET /v1/call/where", None, (405, "method_not_allowed")),
        ("POST /v1/regions", None, (405, "method_not_allowed")),
        ("GET /v1/regions", "forged", (401, "invalid_token")),
        ("GET /v1/health", "forged", (401, "invalid_token")),
        ("GET /regions%2F1/v1/schema", None, (404, "unknown_route")),
        ("GET /v1/locate?entity=player", "", (401, "missing_token")),
        ("GET /v1/locate?entity=999999", None, (404, "unknown_entity")),
        ("GET /v1/entities/999999", None, (404, "unknown_entity")),
        ("GET /v1/entities/9999999999999999999", None, (404, "unknown_entity")),
        ("GET /v1/entities/ann", None, (422, "wrong_type")),
        ("GET /v1/events", None, (422, "missing_region")),
        ("GET /v1/nothing", None, (404, "unknown_route")),
        ("GET /v1/live", None, (421, "ask_a_region")),
    ],
)
def test_bad_requests(land, request_line, token, expected):
    assert failure(land.send(*request_line.split(), token=token)) == expected


@pytest.mark.parametrize(
    "path", ["/v1/schema/../events", "/v1/./events", "/v1/assets/../../metrics", "/regions/1/v1/x/../schema"]
)
def test_a_region_gets_the_path_as_it_was_sent(land, path):
    """Or one region's answer would pass for the cluster's."""
    with closing(http.client.HTTPConnection(land.url.removeprefix("http://"))) as connection:
        connection.request("GET", path)
        reply = connection.getresponse()
        assert (reply.status, "error" in json.load(reply)) == (404, True)


def test_a_new_service_token_works_in_every_region_at_once(land):
    for region in (1, 2):
        token = land.post("/v1/tokens", {"name": f"new-{region}", "role": "analytics"}).json()["token"]
        assert land.get(f"/v1/usage?region={region}", token=token).status_code == 200


def test_only_the_admin_makes_identities_where_others_may_not(land):
    player, url = land.post("/v1/identity").json()["token"], land.new_gateway(anonymous_identities=False)
    assert [land.post("/v1/identity", url=url, token=each).status_code for each in (None, player, "")] == [
        200,
        403,
        403,
    ]


@pytest.mark.slow
def test_an_entity_of_the_last_region_is_found(tmp_path):
    with Land(tmp_path, regions=[{"id": 0}, {"id": 255}]) as land:
        entity = land.spawn(255)
        for path in (f"/v1/entities/{entity}", f"/v1/entities/{entity}/history"):
            reply = land.get(path)
            assert (reply.status_code, reply.headers["worldstore-region"]) == (200, "255")


@pytest.mark.slow
def test_a_region_that_trusts_the_gateway_tells_its_clients_apart(tmp_path):
    with Land(tmp_path, limits={"identities_per_second": 0.01, "trusted_proxies": ["127.0.0.1"]}) as land:
        url = f"{land.url}/v1/identity?region=1"
        replies = [land.http.post(url, headers={"x-forwarded-for": f"192.0.2.{last}"}) for last in (1, 2, 2)]
        assert [reply.status_code for reply in replies] == [200, 200, 429]


def test_a_large_body_is_refused(land):
    assert failure(land.post("/v1/call/note", {"text": "a" * 100_000})) == (413, "body_too_large")


def test_a_region_that_is_down_holds_up_only_what_needs_it(land):
    stayed, left = land.spawn(1), land.spawn(0)
    land.move(left, 1)
    assert land.call(f"where?entity={left}") == 1
    land.move(left, 2)
    with land.down(1):
        reply = land.post(f"/v1/call/where?entity={stayed}")
        assert failure(reply) == (503, "region_down") and "Region 1" in reply.text
        health = land.get("/v1/health")
        assert (health.status_code, [each["ok"] for each in health.json()["regions"]]) == (503, [True, False, True])
        assert [land.post("/v1/identity").status_code for _ in range(3)] == [200] * 3
        assert land.call("where?region=2") == 2
    assert land.call(f"where?entity={stayed}") == 1
    assert land.get("/v1/health").json()["ok"]


def test_a_wrong_or_missing_address_runs_nothing(land):
    url = land.new_gateway({0: land.directory[1]})
    assert failure(land.post("/v1/call/where", url=url)) == (503, "region_down")
    assert failure(land.post("/v1/call/where?region=2", url=url)) == (503, "region_down")


def test_a_region_that_goes_away_under_a_call_leaves_the_outcome_unknown(land):
    with socket.create_server(("127.0.0.1", 0)) as mock, ThreadPoolExecutor() as pool:
        url = land.new_gateway({0: f"http://127.0.0.1:{mock.getsockname()[1]}"})
        reply = pool.submit(land.post, "/v1/call/where", url=url)
        with mock.accept()[0] as connection:
            assert connection.recv(4096).startswith(b"POST /v1/call/where?")
        assert failure(reply.result()) == (503, "outcome_unknown")


@pytest.mark.slow
def test_the_worlds_limits_hold_at_the_gateway(tmp_path):
    with Land(tmp_path, limits={"anonymous_reads": False, "identities_per_second": 0.01}) as land:
        for path in ("/v1/regions", "/v1/locate?x=1&z=1", "/v1/locate?entity=1", "/v1/schema"):
            assert failure(land.get(path, token="")) == (401, "missing_token")
        assert [land.get(path, token="").status_code for path in ("/v1/ping", "/v1/health")] == [200, 200]
        assert [land.post("/v1/identity", token="").status_code for _ in range(2)] == [200, 429]


def test_a_region_that_hangs_takes_only_its_share_of_the_gateway(land, monkeypatch):
    monkeypatch.setattr(upstream, "CONNECTIONS_PER_LANE", 1)
    with ThreadPoolExecutor(4) as pool, socket.create_server(("127.0.0.1", 0)) as mock:
        directory = {**land.directory, 1: f"http://127.0.0.1:{mock.getsockname()[1]}"}
        url = land.new_gateway(directory, calls_in_flight=4)
        stuck = [pool.submit(land.post, "/v1/call/where?region=1", url=url) for _ in range(4)]
        assert failure(next(as_completed(stuck)).result()) == (429, "too_many_calls")
        assert land.call("where?region=2", url=url) == 2
    assert [each.result().status_code for each in stuck].count(503) == 3


def test_calls_do_not_wait_behind_queries(land, monkeypatch):
    monkeypatch.setattr(upstream, "CONNECTIONS_PER_LANE", 1)
    with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as mock:
        url = land.new_gateway(directory := {0: f"http://127.0.0.1:{mock.getsockname()[1]}"})
        query = pool.submit(land.post, "/v1/sql?region=0", {"sql": "select 1"}, url=url)
        with mock.accept()[0]:
            directory.update(land.directory)
            assert (land.call("where", url=url), query.done()) == (0, False)


def test_each_client_of_a_trusted_proxy_has_its_own_limit_at_the_gateway(land):
    url = land.new_gateway(identities_per_second=0.01, trusted_proxies=["127.0.0.1"]) + "/v1/identity"
    replies = [land.http.post(url, headers={"x-forwarded-for": f"192.0.2.{last}"}) for last in (1, 1, 2)]
    assert [reply.status_code for reply in replies] == [200, 429, 200]
