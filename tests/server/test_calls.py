import json

import pytest

from tests.server.process import failure, transfer

SAFE = 2**53


def test_a_call_gives_its_transaction_and_result(server):
    before = server.tx()
    reply = server.player.post("/v1/call/transfer", json=transfer("first", 7, source=10, target=11)).json()
    assert reply == {"tx": before + 1, "result": 993}
    assert server.rows("select balance from account where id in (10, 11) order by id") == [[993], [1007]]


def test_an_empty_body_is_no_arguments_and_a_call_that_writes_nothing_gives_the_current_tx(server):
    assert server.player.post("/v1/call/whoami").json() == {"tx": server.tx(), "result": server.identity}


def test_a_rejection_has_the_reducers_own_words_and_changes_nothing(server):
    before = server.rows("from account order by id")
    response = server.player.post("/v1/call/transfer", json=transfer("greedy", 10**6))
    assert response.status_code == 409
    error = {"code": "too_poor", "message": "The account has too little.", "hint": "Ask for less."}
    assert response.json() == {"error": error}
    assert server.rows("from account order by id") == before


def test_the_admin_spawns_an_archetype_with_a_patch(server):
    request = {"archetype": "game:boar", "at": [300, 0, 300], "patch": {"health": {"current": 2}}, "count": 2}
    ids = server.admin.post("/v1/call/world.spawn", json=request).json()["result"]
    found = [server.anonymous.get(f"/v1/entities/{id}").json()["components"] for id in ids]
    assert found == [{"health": {"current": 2}, "position": {"x": 300, "y": 0, "z": 300}}] * 2


def test_each_call_of_a_batch_has_its_own_outcome(server):
    before = server.tx()
    calls = [
        {"reducer": "transfer", "args": transfer("b1", source=12)},
        {"reducer": "transfer", "args": transfer("b2", 10**6)},
        {"reducer": "nothing"},
        7,
        {"reducer": "transfer", "args": transfer("b3", source=12)},
    ]
    first, *failed, last = server.player.post("/v1/batch", json={"calls": calls}).json()["results"]
    assert (first, last) == ({"tx": before + 1, "result": 999}, {"tx": before + 2, "result": 998})
    assert [each["error"]["code"] for each in failed] == ["too_poor", "unknown_reducer", "invalid_call"]


def test_an_atomic_batch_is_one_transaction(server):
    before = server.tx()
    calls = [{"reducer": "transfer", "args": transfer(id, source=13)} for id in ("a1", "a2")]
    reply = server.player.post("/v1/batch", json={"calls": calls, "atomic": True}).json()
    assert reply == {"results": [{"tx": before + 1, "result": 999}, {"tx": before + 1, "result": 998}]}


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({"reducer": "transfer", "args": transfer("x", 10**6)}, (409, "too_poor")),
        ({"reducer": "transfer"}, (422, "missing_argument")),
        ({"reducer": "world.despawn", "args": {"entity": 1}}, (403, "forbidden")),
        ({"reducer": "crash"}, (500, "reducer_failed")),
    ],
)
def test_a_failed_atomic_batch_gives_the_failing_calls_status_and_index(server, call, expected):
    before = server.tx()
    calls = [{"reducer": "transfer", "args": transfer("undone")}, call]
    response = server.player.post("/v1/batch", json={"calls": calls, "atomic": True})
    assert failure(response) == expected
    assert response.json()["index"] == response.json()["error"]["index"] == 1
    assert (server.tx(), server.rows("from receipt where id = 'undone'")) == (before, [])


@pytest.mark.parametrize("atomic", [False, True])
def test_an_empty_batch_has_no_results(server, atomic):
    assert server.player.post("/v1/batch", json={"calls": [], "atomic": atomic}).json() == {"results": []}


@pytest.mark.parametrize(("reducer", "code"), [("crash", "reducer_failed"), ("write_wrong_type", "invalid_value")])
def test_a_crash_is_rolled_back_and_only_the_admin_and_the_log_learn_why(server, reducer, code):
    logged = len(server.log())
    response = server.player.post(f"/v1/call/{reducer}")
    assert failure(response) == (500, code)
    in_batch = server.player.post("/v1/batch", json={"calls": [{"reducer": reducer}]})
    assert in_batch.json()["results"] == [response.json()]
    assert "secret" not in response.text.lower()
    assert "traceback" not in response.json()["error"]
    # Other tests share the server, so the first report of this failure may be an earlier one.
    report = server.log().partition(f"This is failure {response.json()['error']['failure_id']}")[2]
    assert f"in {reducer}\n" in report.partition("This is failure")[0]
    assert server.log()[logged:].count(f"in {reducer}\n") <= 1

    error = server.admin.post(f"/v1/call/{reducer}").json()["error"]
    assert "secret" in error["message"]
    assert f"in {reducer}\n" in error["traceback"]
    assert server.rows("select count(*) from account where balance < 0") == [[0]]


@pytest.mark.parametrize("number", [SAFE + 1, 2**64 - 1])
@pytest.mark.parametrize("written_as", [str, int])
def test_a_u64_is_exact_for_a_client_whose_numbers_are_doubles(server, number, written_as):
    def read(response):
        return json.loads(response.text, parse_int=float)

    entity = server.call("spawn", number=written_as(number))
    assert type(entity) is str
    assert read(server.player.get(f"/v1/entities/{entity}"))["components"]["serial"] == {"number": str(number)}
    query = {"sql": "select number from serial where entity_id = ?", "params": [entity]}
    assert read(server.player.post("/v1/sql", json=query))["rows"] == [[str(number)]]
    (logged,) = read(server.admin.get("/v1/log?limit=1"))["transactions"]
    assert logged["arguments"]["number"] == str(number)
    assert {"table": "serial", "key": entity, "row": {"number": str(number)}} in logged["changes"]


@pytest.mark.parametrize("number", [2**64, str(2**64), -1])
def test_what_a_u64_cannot_hold_is_refused(server, number):
    assert failure(server.player.post("/v1/call/spawn", json={"number": number})) == (422, "out_of_range")


def test_metrics_count_calls_by_status(server):
    server.player.post("/v1/call/transfer", json=transfer("m", 10**6))
    names = ['worldstore_calls_total{status="200"}', 'worldstore_calls_total{status="409"}']
    before = [server.metric(name) for name in names]
    server.call("shout", words="one")
    calls = [{"reducer": "whoami"}, {"reducer": "transfer", "args": transfer("m", 10**6)}]
    server.player.post("/v1/batch", json={"calls": calls})
    assert [server.metric(name) for name in names] == [before[0] + 2, before[1] + 1]
    assert server.metric("worldstore_durable_tx") == server.tx()
    assert server.metric("worldstore_flush_seconds_count") > 0
