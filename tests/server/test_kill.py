"""`kill -9` under load, while segments roll and checkpoints are written."""

import http.client
import itertools
import json
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.server.arena import ACCOUNTS, OPENING_BALANCE
from tests.server.process import Server, transfer, wait_until

ROUNDS = 3
CLIENTS = 8
STORAGE = {"checkpoint_bytes": 16_384, "segment_bytes": 32_768}
PADDING = "." * 500
"""In each receipt. A checkpoint is not due until the log has grown by the size of the last one."""


def send_until_killed(server, name, acknowledged):
    """Single calls, batches and atomic batches. The two receipts of an atomic one end in `+` and `-`."""
    dice = random.Random(name)
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=20)) as connection:
        for number in itertools.count():
            endings = [[""], ["a", "b"], ["+", "-"]][number % 3]
            calls = [
                transfer(f"{name}.{number}{end}", dice.randint(1, 3), *dice.sample(range(ACCOUNTS), 2))
                for end in endings
            ]
            batch = {"calls": [{"reducer": "transfer", "args": call} for call in calls], "atomic": "+" in endings}
            path, body = ("/v1/call/transfer", calls[0]) if len(calls) == 1 else ("/v1/batch", batch)
            try:
                connection.request("POST", path, json.dumps(body).encode(), {"authorization": f"Bearer {server.token}"})
                reply = connection.getresponse().read()
            except (OSError, http.client.HTTPException):
                return
            assert reply.count(b'"result"') == len(calls), reply
            acknowledged.update(call["id"] for call in calls)


def check_state(server, acknowledged):
    receipts = server.rows("select id, source, target, amount from receipt")
    ids = {id for id, *_ in receipts}
    assert acknowledged - ids == set()
    assert {id[:-1] for id in ids if id.endswith("+")} == {id[:-1] for id in ids if id.endswith("-")}
    balances = [OPENING_BALANCE] * ACCOUNTS
    for _, source, target, amount in receipts:
        balances[source] -= amount
        balances[target] += amount
    assert server.rows("select balance from account order by id") == [[balance] for balance in balances]


def load_and_kill(server, turn, acknowledged):
    started_at = server.tx()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(send_until_killed, server, f"{turn}.{n}{PADDING}", acknowledged) for n in range(CLIENTS)]
        try:
            wait_until(lambda: server.anonymous.get("/v1/health").json()["checkpoint_tx"] > started_at)
            time.sleep(0.1 * turn)
        finally:
            status = server.stop(signal.SIGKILL)
    assert status == -signal.SIGKILL
    for client in clients:
        client.result()


def test_every_acknowledged_call_is_there_and_no_half_of_any(tmp_path):
    acknowledged = set()
    for turn in range(ROUNDS + 1):
        with Server(tmp_path, storage=STORAGE) as server:
            check_state(server, acknowledged)
            if turn < ROUNDS:
                before = len(acknowledged)
                load_and_kill(server, turn, acknowledged)
                assert len(acknowledged) > before
    assert len(list((tmp_path / "data" / "log").iterdir())) > ROUNDS + 1
