"""What waits for the disk, and how much may."""

import select

import pytest

from tests.server.process import failure, last_reply, transfer, wait_until


def test_no_reply_tells_of_a_state_that_is_not_durable(server):
    with server.disk_held():
        waiting = [server.send("/v1/call/transfer", transfer("all of it", 1000, source=17))]
        wait_until(lambda: server.metric("worldstore_calls_in_flight") == 1)
        waiting += [
            server.send("/v1/call/transfer", transfer("one more", source=17)),
            server.send("/v1/call/whoami", {}),
            server.send("/v1/batch", {"calls": [{"reducer": "whoami"}]}),
            server.send("/v1/sql", {"sql": "select balance from account where id = 17"}),
        ]
        wait_until(lambda: server.metric("worldstore_calls_in_flight") == 4)
        assert select.select(waiting, [], [], 0.3)[0] == []
    replies = [last_reply(connection) for connection in waiting]
    assert [reply.status_code for reply in replies] == [200, 409, 200, 200, 200]
    assert replies[-1].json()["rows"] == [[0]]


def test_calls_that_wait_together_share_an_fsync(server):
    before = server.metric("worldstore_log_syncs_total")
    with server.disk_held():
        waiting = [server.send("/v1/call/shout", {"words": "together"}) for _ in range(30)]
        wait_until(lambda: server.metric("worldstore_calls_in_flight") == 30)
    assert len({last_reply(connection).json()["tx"] for connection in waiting}) == 30
    assert server.metric("worldstore_log_syncs_total") - before <= 2


@pytest.mark.slow
def test_full_queues_refuse_at_once_and_recover(tight):
    with tight.disk_held():
        waiting = [tight.send("/v1/call/spawn", {}) for _ in range(4)]
        wait_until(lambda: tight.metric("worldstore_calls_in_flight") == 4)
        waiting += [tight.send("/v1/sql", {"sql": "from health"}) for _ in range(2)]
        wait_until(lambda: tight.metric("worldstore_reads_in_flight") == 2)

        refused = tight.player.post("/v1/call/spawn")
        assert failure(refused) == (429, "too_many_calls")
        assert refused.headers["retry-after"] == "1"
        assert failure(tight.player.get("/v1/entities/1")) == (429, "too_many_reads")
        assert tight.player.get("/v1/health").status_code == 200
    assert [last_reply(connection).status_code for connection in waiting] == [200] * 6
    assert tight.rows("select count(*) from serial") == [[4]]


def test_unfinished_bodies_share_a_budget(tight):
    unfinished = [tight.connect() for _ in range(33)]
    try:
        for connection in unfinished:
            connection.sendall(tight.request_bytes("/v1/call/echo", b" " * 4095, "Content-Length: 4096\r\n"))
        (refused,) = select.select(unfinished, [], [], 5)[0]
        assert failure(last_reply(refused)) == (429, "too_many_uploads")
        assert tight.call("echo", value=1) == 1
    finally:
        for connection in unfinished:
            connection.close()
