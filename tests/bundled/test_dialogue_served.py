"""An NPC's answer in a real `worldstore serve`, which is killed while the model is thinking."""

import re
import shutil
import signal

import httpx
import pytest

from tests.bundled.chat_server import KEY, ChatServer, says, stalls
from tests.bundled.stage import ROOT
from tests.cli.running import serving
from tests.server.process import WAIT_SECONDS, wait_until

SCORES = {"strength": 15, "dexterity": 14, "constitution": 13, "intelligence": 12, "wisdom": 10, "charisma": 8}
METRICS = ("task_attempts_total", "task_failures_total", "tasks_pending", "tasks_running", "tasks_dead")


class Http:
    def __init__(self, server):
        self.url, self.token = server.url, (server.world / "data/admin.token").read_text().strip()

    def send(self, method, path, token=None, **body):
        headers = {"authorization": f"Bearer {token or self.token}"}
        with httpx.Client(headers=headers, timeout=WAIT_SECONDS, trust_env=False, verify=False) as client:
            response = client.request(method, self.url + path, json=body if method == "POST" else None)
        assert response.status_code == 200, response.text
        return response

    def call(self, reducer, token=None, **arguments):
        return self.send("POST", f"/v1/call/{reducer}", token, **arguments).json()["result"]

    def rows(self, sql):
        return self.send("POST", "/v1/sql", sql=sql).json()["rows"]

    def metrics(self):
        text = self.send("GET", "/metrics").text
        return [float(re.search(rf"^worldstore_{name} (.*)", text, re.MULTILINE)[1]) for name in METRICS]


@pytest.mark.slow
def test_an_answer_that_a_kill_interrupts_is_given_exactly_once(tmp_path):
    for name in ("schema", "reducers", "static_data", "migrations"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "world.toml", tmp_path)
    printed = []

    def kill(server):
        server.process.send_signal(signal.SIGKILL)
        printed.extend(server.process.communicate())

    with ChatServer() as chat:
        chat.behave = stalls
        with serving(tmp_path, **chat.settings) as server:
            http = Http(server)
            http.call("enable_agents", enabled=False)
            token = http.send("POST", "/v1/identity").json()["token"]
            ann = http.call("create_character", token, name="Ann", character_class="fighter", scores=SCORES)
            ((npc, x, z),) = http.rows(
                "select entity_id, x, z from npc_state join location_state using (entity_id) where name = 'Tobb'"
            )
            http.call("world.patch", entity=ann, patch={"location_state": {"x": x, "z": z}})
            http.call("talk_to", token, npc=npc, text="Who goes there?")
            wait_until(lambda: chat.requests and http.metrics() == [1, 0, 1, 1, 0])
            kill(server)

        chat.behave = says("The watch.")
        with serving(tmp_path, **chat.settings) as server:
            http = Http(server)
            wait_until(lambda: http.rows("select answer, by_model from exchange") == [["The watch.", True]])
            wait_until(lambda: http.metrics() == [1, 0, 0, 0, 0])
            kill(server)

        with serving(tmp_path, **chat.settings) as server:
            http = Http(server)
            assert http.rows("select answer, by_model from exchange") == [["The watch.", True]]
            assert http.send("GET", "/v1/log?limit=1000").text.count('"give_answer"') == 1
            assert (http.rows("from tasks"), http.metrics()) == ([], [0] * 5)
            kill(server)

    first, second = (request["headers"]["idempotency-key"] for request in chat.requests)
    assert first == second
    stored = b"".join(file.read_bytes() for file in (tmp_path / "data").rglob("*") if file.is_file())
    assert b"The watch." in stored and KEY.encode() not in stored and KEY not in "".join(printed)
