import pyarrow as pa
import pytest

from tests.server.process import Server, failure

ARROW = "application/vnd.apache.arrow.stream"
RANKED = "select id, rank() over (order by id desc) as place from account where id < 2 order by id"


@pytest.mark.parametrize(
    "request_options",
    [
        {"content": RANKED, "headers": {"content-type": "text/plain"}},
        {"json": {"sql": RANKED, "params": None, "as_of": None}},
        {"json": {"sql": RANKED.replace("2", "?"), "params": [2]}},
        {"json": {"sql": RANKED.replace("2", "$below"), "params": {"below": 2}}},
        {"content": f'{{"sql": "{RANKED}"}}', "headers": {"content-type": "application/x-www-form-urlencoded"}},
    ],
)
def test_sql_is_given_as_text_or_json(server, request_options):
    assert server.anonymous.post("/v1/sql", **request_options).json() == {
        "tx": server.tx(),
        "columns": [{"name": "id", "type": "BIGINT"}, {"name": "place", "type": "BIGINT"}],
        "rows": [[0, 2], [1, 1]],
    }


def test_sql_gives_csv_and_arrow(server):
    csv, arrow = (server.player.post("/v1/sql", content=RANKED, headers={"accept": a}) for a in ("text/csv", ARROW))
    assert csv.text == "id,place\r\n0,2\r\n1,1\r\n"
    assert pa.ipc.open_stream(arrow.content).read_all().to_pydict() == {"id": [0, 1], "place": [2, 1]}
    assert csv.headers["worldstore-tx"] == arrow.headers["worldstore-tx"] == str(server.tx())


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("", "application/json"),
        ("text/html, */*; q=.2", "application/json"),
        ("*/*, TEXT/CSV", "text/csv"),
        ("text/*", "text/csv"),
        (f"text/csv;q=0.5, {ARROW}", ARROW),
        ("text/csv, application/json", "text/csv"),
        ("application/json;q=0, */*", "text/csv"),
    ],
)
def test_accept_chooses_the_format(server, accept, chosen):
    response = server.player.post("/v1/sql", content="select 1", headers={"accept": accept})
    assert response.headers["content-type"].partition(";")[0] == chosen


def test_an_unknown_format_is_refused(server):
    response = server.player.post("/v1/sql", content="select 1", headers={"accept": "text/html"})
    assert failure(response) == (406, "not_acceptable")


def test_near_with_three_axes_takes_y_as_zero(server):
    high, far, close = (server.call("spawn", x=x, y=y, z=-500) for x, y in [(-500, 4), (-503, 0), (-499, 0)])

    def near(query):
        reply = server.anonymous.get(f"/v1/near?x=-500&z=-500&{query}").json()
        return [(found["entity_id"], found["distance"]) for found in reply["entities"]], reply["more"]

    assert near("radius=3") == ([(close, 1), (far, 3)], False)
    assert near("limit=1") == ([(close, 1)], True)
    assert near("y=4&radius=1") == ([(high, 0)], False)


def test_near_with_two_axes_takes_y_or_z(server):
    start = "/v1/near?component=secret_lair&radius=1&x=1"
    for axis in "yz":
        assert [found["at"] for found in server.admin.get(f"{start}&{axis}=2").json()["entities"]] == [[1, 2]]
    assert failure(server.admin.get(start)) == (422, "missing_argument")
    assert failure(server.admin.get(f"{start}&y=2&z=2")) == (422, "unknown_parameter")


def test_events_come_in_pages(server):
    start = server.anonymous.get("/v1/events?limit=10000").json()["next"]
    for words in "abc":
        server.call("shout", words=words)
    first = server.anonymous.get(f"/v1/events?after={start}&limit=2&kind=shouted").json()
    second = server.anonymous.get(f"/v1/events?after={first['next']}&limit=2").json()
    assert [[event["payload"]["words"] for event in page["events"]] for page in (first, second)] == [["a", "b"], ["c"]]
    assert (first["more"], second["more"]) == (True, False)


def test_the_log_names_the_caller_and_the_call(server):
    before = server.tx()
    server.call("shout", words="logged")
    server.call("shout", words="later")
    (entry,) = server.admin.get(f"/v1/log?after={before}&limit=1").json()["transactions"]
    assert (entry["caller"], entry["reducer"], entry["arguments"]) == (server.identity, "shout", {"words": "logged"})


def test_head_is_get_without_the_body(server):
    response = server.anonymous.head("/v1/ping")
    assert (response.status_code, response.content) == (200, b"")
    assert response.headers["content-length"] == str(len(server.anonymous.get("/v1/ping").content))


@pytest.mark.slow
def test_a_world_in_memory_is_served_without_files(tmp_path):
    with Server(tmp_path, admin_token="from the environment", source="memory") as server:
        entity = server.call("spawn")
        assert server.admin.get(f"/v1/entities/{entity}").json()["archetype"] == "game:boar"
        assert failure(server.admin.get("/v1/log")) == (404, "no_log")
        assert not server.data.exists()
