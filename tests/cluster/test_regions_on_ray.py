import json
import os
import re
import resource
import signal
import socket
from contextlib import suppress

import httpx

from tests.cli.running import run
from tests.cluster.faults import drained, frozen, has_exited, restarted, status
from tests.cluster.worlds import call, eventually, post, rows
from worldstore.client import Client
from worldstore.server.tokens import read_admin_token


def test_an_entity_crosses_to_another_region(cluster):
    trader = call(cluster, 0, "recruit", gold=7)
    assert call(cluster, 0, "travel", who=trader, region=1)
    query = f"SELECT gold FROM purse WHERE entity_id = {trader}"
    assert eventually(lambda: rows(cluster, 1, query)) == [[7]]
    assert rows(cluster, 0, query) == []


def test_every_region_serves_the_whole_api(cluster):
    assert [cluster.url(id) for id in cluster.regions] == [
        f"http://127.0.0.1:{cluster.plan.port + n}" for n in (1, 2, 3)
    ]
    url = cluster.url(2)
    assert "<html" in httpx.get(url).text
    assert httpx.post(f"{url}/v1/database/caravans/sql", content="SELECT 7").json()[0]["rows"] == [[7]]
    trader = call(cluster, 0, "recruit", gold=4242)
    with Client(url, read_admin_token(cluster.plan.root)) as client:
        client.subscribe("SELECT * FROM purse WHERE gold = 4242")
        call(cluster, 0, "travel", who=trader, region=2)
        eventually(lambda: len(client.cache["purse"]) == 1)
    eventually(lambda: re.search(r'worldstore_post_delivered_total{to="2"} [1-9]', metrics(cluster, 0)))


def metrics(cluster, region):
    return httpx.get(f"{cluster.url(region)}/metrics").text


def test_one_token_works_everywhere_and_a_ban_too(cluster):
    def answers(token):
        return {post(cluster, id, "/v1/sql", {"sql": "SELECT 1"}, token).status_code for id in cluster.regions}

    player = post(cluster, 1, "/v1/identity").json()
    assert answers(player["token"]) == {200}
    assert post(cluster, 2, "/v1/bans", {"identity": player["identity"]}).is_success
    eventually(lambda: answers(player["token"]) == {403})
    assert [path.parent for path in cluster.plan.root.rglob("signing.key")] == [cluster.plan.root]


def test_a_frozen_region_holds_up_no_other_and_status_says_so(cluster):
    stuck, free = call(cluster, 0, "recruit"), call(cluster, 0, "recruit")
    with frozen(status(cluster, 1)["pid"]):
        call(cluster, 0, "travel", who=stuck, region=1)
        call(cluster, 0, "travel", who=free, region=2)
        eventually(lambda: rows(cluster, 2, f"SELECT 1 FROM purse WHERE entity_id = {free}"))
        eventually(lambda: 'worldstore_post_failing{to="1"} 1.0' in metrics(cluster, 0))
        done = run("cluster", "status", "--data", cluster.plan.data)
    assert done.status == 1 and "The cluster is degraded" in done.out and "Region 1 did not answer" in done.out
    assert "From region 0 to 1, with 1 waiting: no_answer" in done.out
    drained(cluster)
    assert rows(cluster, 1, f"SELECT gold FROM purse WHERE entity_id = {stuck}") == [[100]]
    assert run("cluster", "status", "--data", cluster.plan.data).status == 0


def test_a_region_whose_disk_fails_restarts_and_waits_for_its_storage(cluster):
    call(cluster, 2, "note", text="disk: kept")
    before, note = status(cluster, 2), cluster.plan.root / "cluster.json"
    hidden = note.rename(note.with_suffix(".hidden"))  # as on a node where the storage is not mounted
    try:
        resource.prlimit(before["pid"], resource.RLIMIT_FSIZE, (1, 1))
        with suppress(httpx.TransportError):
            assert post(cluster, 2, "/v1/call/note", {"text": "disk: lost"}).status_code == 503
        eventually(lambda: getattr(cluster.call(2, "failure"), "code", None) == "data_not_shared")
    finally:
        hidden.rename(note)
    restarted(cluster, 2, before)
    assert rows(cluster, 2, "SELECT text FROM note WHERE text LIKE 'disk%'") == [["disk: kept"]]


def test_up_starts_only_what_is_missing_and_keeps_the_rest_if_that_fails(cluster, nodes):
    import ray

    def up():
        done = run("cluster", "up", "--world", cluster.plan.world, "--data", cluster.plan.data, "--json")
        return json.loads(done.out)

    before = up()
    assert before["started"] == [] and before["ray"]["local"] is False
    ray.kill(cluster.actor(1))
    eventually(lambda: has_exited(before["regions"][1]["pid"]))
    with socket.create_server(("127.0.0.1", cluster.plan.port_of(1))):
        assert up()["error"]["code"] == "port_in_use"
    after = up()
    assert (after["started"], after["state"]) == (["region-1"], "up")
    assert [a["pid"] == b["pid"] for a, b in zip(before["regions"], after["regions"], strict=True)] == [
        True,
        False,
        True,
    ]
    call(cluster, 0, "tell", region=1, text="to the new actor")
    eventually(lambda: rows(cluster, 1, "SELECT 1 FROM note WHERE text = 'to the new actor'"))


def test_the_gateway_routes_calls_and_comes_back_on_its_port(cluster):
    def gateway():
        return run("cluster", "status", "--data", cluster.plan.data, "--json").json["gateway"]

    def directories():
        found = [httpx.get(f"{url}/v1/regions").json()["regions"] for url in (before["url"], *urls)]
        return all([each["url"] for each in regions] == urls for regions in found)

    before, urls = gateway(), [cluster.url(region) for region in cluster.regions]
    assert before["url"] == f"http://127.0.0.1:{cluster.plan.port}"
    os.kill(before["pid"], signal.SIGKILL)
    trader = call(cluster, 0, "recruit")
    call(cluster, 0, "travel", who=trader, region=2)
    drained(cluster)
    eventually(lambda: gateway().get("pid", before["pid"]) != before["pid"])
    eventually(directories)
    admin = {"authorization": f"Bearer {read_admin_token(cluster.plan.root)}"}
    reply = httpx.post(
        f"{before['url']}/v1/call/refund?entity={trader}", json={"payer": trader, "gold": 1}, headers=admin
    )
    assert reply.status_code == 200, reply.text
    assert rows(cluster, 2, f"SELECT gold FROM purse WHERE entity_id = {trader}") == [[101]]
