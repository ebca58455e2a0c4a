"""What the console needs of the API: shapes of types, the archetype tree, usage, latency and short results."""

import pytest

from tests.server.live_client import Live
from tests.server.process import Server, failure

pytestmark = pytest.mark.slow


def test_the_schema_gives_the_shape_of_a_nested_type_with_its_defaults(server):
    reducers = {each["name"]: each for each in server.anonymous.get("/v1/schema").json()["reducers"]}
    (kit,) = reducers["inspect"]["parameters"]
    assert kit["shape"]["record"] == [
        ["weapon", {"union": [["Fists", {"record": []}], ["Sword", {"record": [["edge", "f32", 1.0]]}]]}],
        ["mood", {"enum": ["angry", "calm"]}],
        ["seen", "datetime"],
        ["rest", "timedelta"],
        ["mark", "bytes"],
        ["wide", "i64"],
        ["pair", {"tuple": ["u8", "bool"]}],
        ["notes", {"map": {"list": {"optional": "f64"}}}],
    ]


@pytest.mark.parametrize("path", ["/v1/archetypes", "/v1/usage"])
def test_they_are_for_the_admin(server, path):
    assert failure(server.anonymous.get(path)) == (401, "missing_token")
    assert failure(server.player.get(path)) == (403, "forbidden")


def test_usage_has_the_sizes_of_the_real_files_and_tables(tmp_path):
    with Server(tmp_path) as server:
        before = server.admin.get("/v1/usage").json()
        server.call("shout", words="x" * 50_000)
        usage = server.admin.get("/v1/usage").json()
        assert usage["log_bytes"] == sum(path.stat().st_size for path in server.data.rglob("*.log"))
        assert usage["log_bytes"] > before["log_bytes"] + 50_000
        assert [list(table.values()) for table in usage["tables"]] == server.rows("from table_memory")


def test_latency_includes_the_wait_for_the_disk_on_both_transports(tmp_path):
    with Server(tmp_path) as server, Live(server, token=server.token).greeted() as live:
        count, total = "worldstore_call_seconds_count", "worldstore_call_seconds_sum"
        server.call("shout", words="over HTTP")
        assert server.metric(count) == server.metric('worldstore_call_seconds_bucket{le="+Inf"}') == 1
        assert server.metric(total) > 0
        calls = [{"type": "call", "id": id, "reducer": "shout", "args": {"words": "live"}} for id in range(3)]
        with server.disk_held():
            live.send(*calls)
            assert server.metric(count) == 1
        assert [live.next()["type"] for _ in calls] == ["result"] * 3
        assert server.metric(count) == 2
        live.ask({"type": "call", "id": 3, "reducer": "crash"})
        assert server.metric(count) == 3


@pytest.mark.parametrize(("limit", "rows"), [(0, []), (2, [[0], [1]]), (10**30, [[0], [1], [2]])])
def test_a_limit_cuts_a_result_and_a_header_tells_its_full_length(server, limit, rows):
    response = server.anonymous.post("/v1/sql", json={"sql": "from range(3)", "limit": limit})
    assert (response.json()["rows"], response.headers["worldstore-rows"]) == (rows, "3")


@pytest.mark.parametrize(("limit", "code"), [(-1, "out_of_range"), ("2", "wrong_type"), (True, "wrong_type")])
def test_a_wrong_limit_is_refused(server, limit, code):
    assert failure(server.anonymous.post("/v1/sql", json={"sql": "select 1", "limit": limit})) == (422, code)
