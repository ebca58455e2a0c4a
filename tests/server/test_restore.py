"""A restore beside calls, and a stop beside jobs."""

import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.arena import ACCOUNTS, OPENING_BALANCE
from tests.server.conftest import check_ends_cleanly
from tests.server.process import WAIT_SECONDS, Server, last_reply, transfer, wait_until

pytestmark = pytest.mark.slow


def receipts(server):
    return {id for (id,) in server.rows("select id from receipt")}


def start_stuck_restore(server):
    """With the disk held, it stays inside the writer's lock."""
    job = server.start("restore", to_tx=1)
    wait_until(lambda: server.job(job)["stage"] == "Writing the snapshot")
    return job


def test_calls_wait_for_a_restore_while_the_server_answers(tmp_path):
    with Server(tmp_path) as server:
        server.call("transfer", **transfer("before"))
        with server.disk_held():
            job = start_stuck_restore(server)
            waiting = server.send("/v1/call/transfer", transfer("during"))
            wait_until(lambda: server.metric("worldstore_calls_in_flight") == 1)
            assert server.anonymous.get("/v1/ping").json() == {"ok": True}
            assert (server.tx(), server.job(job)["state"]) == (2, "running")
        assert last_reply(waiting).json() == {"tx": 4, "result": OPENING_BALANCE - 1}
        assert server.ended(job)["result"] == {"tx": 3, "source_tx": 1, "undo": "before-restore-2"}
        assert receipts(server) == {"during"}
        server.result("restore", snapshot="before-restore-2")
        assert receipts(server) == {"before"}
        check_ends_cleanly(server)


def test_every_call_beside_a_restore_is_in_the_new_world_or_in_the_undo(tmp_path):
    acknowledged, stop = {}, threading.Event()

    def keep_calling(number):
        client = server.client(server.token)
        for count in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            id = f"{number}-{count}"
            reply = client.post("/v1/call/transfer", json=transfer(id, 1, count % 2, 1 - count % 2))
            acknowledged[reply.json()["tx"]] = id

    with Server(tmp_path) as server:
        with ThreadPoolExecutor(4) as threads:
            callers = threads.map(keep_calling, range(4))
            try:
                wait_until(lambda: len(acknowledged) > 20)
                restored = server.result("restore", to_tx=1)
                wait_until(lambda: server.tx() > restored["tx"] + 20)
            finally:
                stop.set()
            list(callers)
        assert receipts(server) == {id for tx, id in acknowledged.items() if tx > restored["tx"]}
        assert server.rows("select sum(balance)::int from account") == [[ACCOUNTS * OPENING_BALANCE]]
        server.result("restore", snapshot=restored["undo"])
        assert receipts(server) == {id for tx, id in acknowledged.items() if tx < restored["tx"]}


def test_a_stop_gives_up_the_jobs_and_leaves_the_old_world(tmp_path):
    with Server(tmp_path) as server:
        server.call("transfer", **transfer("before"))
        with server.disk_held():
            server.start("snapshot", name="begun")
            server.start("restore", to_tx=1)
            server.start("snapshot", name="queued")
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: not is_listening(server))
        assert (server.process.wait(WAIT_SECONDS), server.log()) == (0, "")
        assert {file.name for file in server.data.glob("snapshots/*")} <= {"begun.duckdb"}
    with Server(tmp_path) as server:
        with server.disk_held():
            start_stuck_restore(server)
            waiting = server.send("/v1/call/transfer", transfer("during"))
            wait_until(lambda: server.metric("worldstore_calls_in_flight") == 1)
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: not is_listening(server))
        assert last_reply(waiting).status_code == 200
        assert (server.process.wait(WAIT_SECONDS), server.log()) == (0, "")
    with Server(tmp_path) as server:
        assert receipts(server) == {"before", "during"}
        assert server.result("verify")["ok"]


def is_listening(server):
    try:
        server.connect().close()
    except ConnectionError:
        return False
    return True
