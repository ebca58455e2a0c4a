import signal

import pytest

from tests.server.process import Server, failure, transfer

BATCH = [{"reducer": "spawn"}, {"reducer": "spawn"}]
REQUESTS = {
    "call": ("/v1/call/spawn", {}),
    "batch": ("/v1/batch", {"calls": BATCH}),
    "atomic": ("/v1/batch", {"calls": BATCH, "atomic": True}),
}


def send_all(client):
    return [
        client.post(path, json=body, headers={"idempotency-key": key}).json() for key, (path, body) in REQUESTS.items()
    ]


@pytest.mark.slow
def test_a_repeat_gives_the_first_reply_even_after_a_crash_or_a_stop(tmp_path):
    with Server(tmp_path) as server:
        token, first = server.token, send_all(server.player)
        assert send_all(server.player) == first
        server.stop(signal.SIGKILL)
    for _ in ("from the log", "from a checkpoint"):
        with Server(tmp_path) as server:
            assert send_all(server.client(token)) == first
            assert server.rows("select count(*) from serial") == [[5]]
            assert server.stop() == 0


def test_a_key_belongs_to_one_identity_and_one_request(server):
    def spawn(client, **arguments):
        return client.post("/v1/call/spawn", json=arguments, headers={"idempotency-key": "shared"})

    first = spawn(server.player, x=1, z=200).json()
    assert spawn(server.player, z=200, x=1).json() == first
    assert spawn(server.admin, x=1, z=200).json()["result"] != first["result"]
    assert failure(spawn(server.player, x=2, z=200)) == (409, "idempotency_conflict")
    as_batch = server.player.post("/v1/batch", json={"calls": BATCH}, headers={"idempotency-key": "shared"})
    assert failure(as_batch) == (409, "idempotency_conflict")


def test_a_call_that_failed_runs_again(server):
    request = {"json": transfer("retried", 1001, source=15), "headers": {"idempotency-key": "retried"}}
    assert failure(server.player.post("/v1/call/transfer", **request)) == (409, "too_poor")
    server.call("transfer", **transfer("top up", source=16, target=15))
    assert server.player.post("/v1/call/transfer", **request).json()["result"] == 0


@pytest.mark.parametrize("key", [b"", b"k" * 256, b"\xff"])
def test_a_key_is_short_printable_text(server, key):
    response = server.player.post("/v1/call/spawn", headers={"idempotency-key": key})
    assert failure(response) == (422, "invalid_idempotency_key")
