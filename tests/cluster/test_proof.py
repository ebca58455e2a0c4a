"""Gold crosses between the regions of a two-node Ray, while actors and a node are killed."""

import os
import random
import signal
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import pytest

import worldstore as ws
from tests.cluster.faults import NODE, drained, frozen, has_exited, put_on_worker, restarted, status
from tests.cluster.worlds import call, eventually, post, rows
from worldstore.declare.loader import load_folder
from worldstore.server.tokens import read_admin_token
from worldstore.world.region_folders import open_region

TRADERS, GOLD = 30, 100


class Traffic:
    """A client for each region, which sends traders and gold away, and numbered notes to the next region."""

    def __init__(self, cluster, traders):
        self.cluster, self.traders = cluster, traders
        self.done = {region: Counter() for region in cluster.regions}
        self.stopping = threading.Event()

    def run(self, region):
        choose, done = random.Random(region), self.done[region]
        others = [other for other in self.cluster.regions if other != region]
        with httpx.Client(headers={"authorization": f"Bearer {read_admin_token(self.cluster.plan.root)}"}) as client:
            for number in count():
                if self.stopping.is_set():
                    return
                payer, to, who = choose.choices(self.traders, k=3)
                for reducer, arguments in (
                    ("pay", {"payer": payer, "to": to, "gold": choose.choice([1, 5, 13])}),  # 13 is refunded
                    ("travel", {"who": who, "region": choose.choice(others)}),
                    ("tell", {"region": (region + 1) % 3, "text": f"proof {number}"}),
                ):
                    done[reducer] += self.insist(client, region, reducer, arguments, f"{reducer}-{number}") == 200

    def insist(self, client, region, reducer, arguments, key):
        def attempt():
            url = f"{self.cluster.url(region, 2)}/v1/call/{reducer}"
            reply = client.post(url, json=arguments, headers={"idempotency-key": key})
            assert reply.status_code in (200, 404, 421, 503), reply.text
            return reply.status_code != 503 and reply.status_code

        return eventually(attempt)

    def go_on(self, clients):
        """Until every region has sent off some more traders."""
        goals = {region: done["travel"] + 15 for region, done in self.done.items()}
        eventually(
            lambda: (
                any(client.done() and client.result() for client in clients)
                or all(self.done[region]["travel"] >= goal for region, goal in goals.items())
            )
        )


def test_gold_adds_up_and_each_entity_exists_once_whatever_is_killed(cluster, nodes):
    import ray

    worker = put_on_worker(cluster, nodes, 2)
    traders = [call(cluster, number % 3, "recruit", gold=GOLD) for number in range(TRADERS)]
    traffic = Traffic(cluster, traders)
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(traffic.run, region) for region in cluster.regions]
        try:
            traffic.go_on(clients)
            os.kill((before := status(cluster, 1))["pid"], signal.SIGKILL)
            assert restarted(cluster, 1, before)["url"] == before["url"]
            traffic.go_on(clients)

            before = status(cluster, 0)
            ray.kill(cluster.actor(0), no_restart=False)
            restarted(cluster, 0, before)
            traffic.go_on(clients)

            before = status(cluster, 2)
            nodes.remove_node(worker, allow_graceful=False)
            try:
                assert restarted(cluster, 2, before)["node"] == nodes.head_node.node_id
                traffic.go_on(clients)
            finally:
                nodes.add_node(**NODE)
        finally:
            traffic.stopping.set()
    for client in clients:
        client.result()
    drained(cluster)

    query = f"SELECT entity_id, gold FROM purse WHERE entity_id IN ({', '.join(map(str, traders))})"
    purses = [row for region in cluster.regions for row in rows(cluster, region, query)]
    assert sorted(int(entity) for entity, _ in purses) == sorted(map(int, traders))
    assert sum(int(gold) for _, gold in purses) == TRADERS * GOLD
    assert any(int(gold) != GOLD for _, gold in purses)
    for region, done in traffic.done.items():
        notes = rows(cluster, (region + 1) % 3, "SELECT text FROM note WHERE text LIKE 'proof %' ORDER BY id")
        assert notes == [[f"proof {number}"] for number in range(done["tell"])]


def notes(cluster, region, prefix):
    return [text for (text,) in rows(cluster, region, f"SELECT text FROM note WHERE text LIKE '{prefix}%' ORDER BY id")]


def test_a_copy_that_wakes_after_its_node_was_given_up_cannot_commit(cluster, nodes):
    worker = put_on_worker(cluster, nodes, 1)
    stale = status(cluster, 1)
    call(cluster, 1, "note", text="thaw: before")
    body, token = '{"text": "thaw: stale"}', read_admin_token(cluster.plan.root)
    head = f"POST /v1/call/note HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {token}\r\ncontent-length: {len(body)}"
    try:
        # The raylet stays frozen, so it is not what stops the copy.
        with frozen(worker.all_processes["raylet"][0].process.pid), socket.socket() as caller:
            with frozen(stale["pid"]):
                caller.connect(("127.0.0.1", httpx.URL(stale["url"]).port))
                caller.sendall(f"{head}\r\n\r\n{body}".encode())
                assert restarted(cluster, 1, stale)["url"] != stale["url"]  # The frozen copy has the port.
                call(cluster, 1, "note", text="thaw: after")
                listed = f"{cluster.url(0)}/v1/regions"
                eventually(lambda: httpx.get(listed).json()["regions"][1]["url"] == cluster.url(1))
            caller.settimeout(60)
            with suppress(ConnectionResetError):
                assert caller.recv(12) in (b"", b"HTTP/1.1 503")
            eventually(lambda: has_exited(stale["pid"]))
    finally:
        nodes.remove_node(worker, allow_graceful=False)
        nodes.add_node(**NODE)
    os.kill((before := status(cluster, 1))["pid"], signal.SIGKILL)  # What counts is what the log has.
    assert restarted(cluster, 1, before)["url"] == stale["url"]
    assert notes(cluster, 1, "thaw") == ["thaw: before", "thaw: after"]
    drained(cluster)


def test_a_fenced_actor_exits_and_the_next_fences_the_usurper(cluster):
    before = status(cluster, 0)
    with open_region(load_folder(cluster.plan.world), cluster.plan.root, 0, take_over=True) as usurper:
        with suppress(ws.Busy, httpx.TransportError):
            assert post(cluster, 0, "/v1/call/note", {"text": "fence: old actor"}).status_code == 503
        restarted(cluster, 0, before)
        with pytest.raises(ws.StorageFailed, match="over") as refused:
            usurper.call("note", text="fence: usurper")
        assert refused.value.code == "region_fenced"
    call(cluster, 0, "note", text="fence: new actor")
    assert notes(cluster, 0, "fence") == ["fence: new actor"]
