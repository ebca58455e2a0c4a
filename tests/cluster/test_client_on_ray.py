import os
from signal import SIGKILL

import httpx

from tests.cluster.faults import drained, restarted, status
from tests.cluster.worlds import call, eventually, rows
from worldstore.client import Client


def test_a_player_is_followed_through_transfers_and_a_crash(cluster):
    gateway, payee = f"http://127.0.0.1:{cluster.plan.port}", call(cluster, 0, "recruit", gold=0)
    with Client(gateway, new_identity=True, timeout_seconds=90) as client:
        me = client.call("me")
        client.subscribe("select * from purse where entity_id = ?", [me])
        payment = {"payer": me, "to": int(payee), "gold": 1}

        def pay_with_a_key():
            headers = {"authorization": f"Bearer {client.token}", "idempotency-key": "once"}
            reply = httpx.post(f"{gateway}/v1/call/pay", json=payment, headers=headers, timeout=30, verify=False)
            return reply.is_success and reply.json()

        call(cluster, 0, "travel", who=me, region=1)  # Not the client's own call, so only a push can tell it.
        eventually(lambda: client.region == 1 and client.connected)
        first, before = eventually(pay_with_a_key), status(cluster, 1)

        futures = []
        for region in (2, 1, 0, 2):
            futures += [client.submit("pay", **payment) for _ in range(5)]
            futures.append(client.submit("travel", who=me, region=region))
        os.kill(before["pid"], SIGKILL)
        assert [future.result(90) for future in futures] == ([None] * 5 + [True]) * 4
        restarted(cluster, 1, before)

        eventually(lambda: client.region == 2 and client.connected)
        assert eventually(pay_with_a_key) == first
        drained(cluster)
        assert client.cache["purse"][me].gold == 79
    assert rows(cluster, 0, f"select gold from purse where entity_id = {payee}") == [[21]]
