"""The bot plays a served realm, and the analytics queries then have something to say about it."""

import subprocess
import sys

import duckdb
import pytest

from tests.bundled.stage import ROOT
from tests.server.process import WAIT_SECONDS, Server

pytestmark = pytest.mark.slow

QUERIES = (ROOT / "examples/analytics.sql").read_text().split(";\n")[:-1]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """So that it takes neither many rounds nor a long walk, a feeble rat lies asleep nearby."""
    with Server(tmp_path_factory.mktemp("examples"), source="bundled") as server:

        def call(reducer, **arguments):
            response = server.admin.post(f"/v1/call/{reducer}", json=arguments)
            assert response.status_code == 200, response.text
            return response.json()["result"]

        asleep = {"health_state": {"current": 1}, "condition_state": {"conditions": [{"condition": "unconscious"}]}}
        (rat,) = call("world.spawn", archetype="srd:giant-rat", at=[8, 0, 0], patch=asleep)
        command = [sys.executable, ROOT / "examples/bot.py", server.url, "--kills", "1"]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=3 * WAIT_SECONDS)
        ((hero,),) = server.rows("select entity_id from character_state")
        call("damage", target=hero, amount=1)
        yield server, ended, rat


def test_the_bot_walks_up_to_its_prey_kills_it_and_loots_it(played):
    server, ended, rat = played
    assert (ended.returncode, ended.stderr) == (0, "")
    assert " killed the giant rat.\n" in ended.stdout and " copper.\n" in ended.stdout
    assert server.rows("select life from health_state where entity_id = ?", rat) == [["dead"]]


def test_each_query_answers_from_the_history_and_from_an_export(played):
    server = played[0]
    server.result("export")
    assert len(QUERIES) == 12
    with duckdb.connect(server.data / "exports/export/views.duckdb", read_only=True) as views:
        for query in QUERIES:
            answer = server.admin.post("/v1/sql", json={"sql": query, "history": True}).json()
            assert answer.get("rows"), (query, answer)
            if "join monster" not in query:
                assert views.sql(query).to_arrow_table().num_rows, query
