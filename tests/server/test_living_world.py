"""Schedules, connection hooks and the time limit in a real `worldstore serve`, through a `kill -9`."""

import httpx
import pytest

from tests.cli.running import serving
from tests.server.live_client import Live
from tests.server.process import WAIT_SECONDS, failure, wait_until

pytestmark = pytest.mark.slow

SCHEMA = """\
from typing import Annotated

import worldstore as ws


class Note(ws.Table, public=True):
    text: str
    id: Annotated[int, ws.AutoIncrement] = 0
"""

REDUCERS = """\
import worldstore as ws
from schema.notes import Note


@ws.reducer
def note(tx: ws.Transaction, text: str) -> None:
    tx.table(Note).insert(Note(text))


@ws.on_connect
def arrive(tx: ws.Transaction) -> None:
    if tx.connections(tx.caller) > 1:
        raise ws.Rejected("twice", "You are here already.")
    tx.schedule(note, {"text": "once"}, after=0)
    tx.schedule(note, {"text": "tick"}, every=0.025, key="tick")


@ws.on_disconnect
def leave(tx: ws.Transaction) -> None:
    note(tx, "left")


@ws.reducer(public=True)
def spin(tx: ws.Transaction) -> None:
    note(tx, "spun")
    while True:
        pass
"""


def client(server, token=None):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=server.url, headers=headers, timeout=WAIT_SECONDS, trust_env=False, verify=False)


def count(http, text):
    return http.post("/v1/sql", json={"sql": "select count(*) from note where text = ?", "params": [text]}).json()[
        "rows"
    ][0][0]


def test_the_world_moves_by_itself_and_goes_on_after_a_kill(tmp_path):
    files = {"schema/notes.py": SCHEMA, "reducers/notes.py": REDUCERS, "world.toml": "[limits]\nreducer_seconds = 0.5"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    with serving(tmp_path) as server, client(server) as anyone:
        token = anyone.post("/v1/identity").json()["token"]
        with Live(server, token=token).greeted(), client(server, token) as player:
            with Live(server, token=token) as second:
                assert second.ending()[0] == "twice"
            assert failure(player.post("/v1/call/spin", json={})) == (500, "reducer_timeout")
            ticks = count(player, "tick")
            wait_until(lambda: count(player, "tick") > ticks)
            assert [count(player, text) for text in ("once", "spun", "left")] == [1, 0, 0]
            server.process.kill()
            server.process.wait()

    with serving(tmp_path) as server, client(server) as anyone:
        assert count(anyone, "left") == 1
        restarted_with = count(anyone, "tick")
        assert restarted_with > ticks
        wait_until(lambda: count(anyone, "tick") > restarted_with)
        assert count(anyone, "once") == 1
