"""That the live workloads notice a refusal, a wrong cache, a dead subscription and a backlog."""

import json
import socket

import httpx
import pytest

from benchmarks.follower import Follower
from benchmarks.live_load import LiveLoad
from benchmarks.live_socket import LiveSocket
from benchmarks.measuring import BenchmarkFailed
from benchmarks.workloads import areas, idle_subscriptions
from worldstore.live.hub import Hub


def test_an_error_among_results_is_a_failure_and_not_a_transfer():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        frame = b'[{"type":"result","id":0},{"type":"error","id":1}]'
        theirs.sendall(bytes([0x81, len(frame)]) + frame)
        load = LiveLoad([LiveSocket(ours)], "transfer", [b"{}"], 2)
        with pytest.raises(BenchmarkFailed, match="error"):
            load.run(0)
    assert load.acknowledged == 0


def test_a_long_frame_may_come_in_pieces_and_a_ping_is_answered():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        live, frames = LiveSocket(ours), []
        for piece in (b"\x89\x01?\x81", b"\x7e\x01", b"\x00" + b"x" * 255, b"x"):
            theirs.sendall(piece)
            frames.append(live.receive())
        assert frames == [[], [], [], [b"x" * 256]]
        assert theirs.recv(99) == b"\x8a\x81\0\0\0\0?"


def test_a_subscription_that_hears_nothing_fails_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(idle_subscriptions, "SUBSCRIPTIONS", 2)
    monkeypatch.setattr(Hub, "before_commit", lambda hub, commit: False)
    with pytest.raises(BenchmarkFailed, match="not told"), idle_subscriptions.WORKLOADS[0].ours(tmp_path):
        pass


@pytest.mark.parametrize("wrong", [[["1", 6]], [["1", 5], ["2", 5]], []])
def test_a_cache_must_equal_the_fresh_query(wrong):
    follower, table = Follower("1"), {"rows": [{"entity_id": "1", "x": 5}]}
    follower.take(json.dumps([{"type": "subscribed", "tables": {"position": table, "health": table}}]), 0)

    def check(rows):
        reply = {"columns": [{"name": "entity_id"}, {"name": "x"}], "rows": rows}
        transport = httpx.MockTransport(lambda request: httpx.Response(200, json=reply))
        with httpx.Client(base_url="http://127.0.0.1", transport=transport) as http:
            follower.check(http)

    check([["1", 5]])
    with pytest.raises(BenchmarkFailed, match="fresh query"):
        check(wrong)


@pytest.mark.parametrize(("step", "growth_seconds", "met"), [(1, 0, True), (1, 0.002, False), (2, 0, False)])
def test_a_growing_delay_or_skipped_ticks_miss_the_target(step, growth_seconds, met):
    follower = Follower("1")
    follower.updates = [(tick / 10, tick / 10 + 0.02 + tick * growth_seconds) for tick in range(0, 40, step)]
    findings = areas.summarize([follower], {}, areas.Window(0.499, 30), 0)
    assert findings.met is met
    assert findings.figures["ticks delivered, to the client with fewest"] == 30 // step
    assert growth_seconds or findings.figures["delay p99 (ms)"] == pytest.approx(20)
