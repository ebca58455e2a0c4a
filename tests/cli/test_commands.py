"""`call`, `spawn`, `sql` and `log`, each with and without a server."""

import io
import json
import re
import sys

import httpx
import pytest

from tests.cli.running import Outcome, run

FIRST_PLANT = str(200 << 56 | 1)
HOSTILE = "[bold]a[/] :smile: \x1b[2J\x9b\u202e\nb"
HOSTILE_SHOWN = r"[bold]a[/] :smile: \u001b[2J\u009b\u202e\nb"


def rows(cli, query, *words):
    return cli("sql", query, *words, "--json").json["rows"]


def test_a_call_prints_its_result_and_lasts(cli):
    sown = cli("call", "sow", '{"crop": "wheat", "x": 3}')
    assert (sown.status, sown.err) == (0, "")
    assert rows(cli, f"select x from position where entity_id = {sown.out}") == [[3.0]]
    assert cli("call", "world.despawn", f'{{"entity": {sown.out}}}').out == "ok\n"


def test_a_repeat_with_the_same_key_does_not_run(cli):
    first, again = (cli("call", "sow", '{"crop": "wheat"}', "--idempotency-key", "é 1", "--json") for _ in range(2))
    assert first == again
    assert first.json.keys() == {"tx", "result"}
    other = cli("call", "sow", '{"crop": "turnip"}', "--idempotency-key", "é 1", "--json")
    assert other.json["error"]["code"] == "idempotency_conflict"


def test_a_dash_reads_stdin(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO('{"text": "né"}'.encode())))
    assert cli("call", "echo", "-").out == "né\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"-- a comment\nselect 7")))
    assert rows(cli, "-") == [[7]]


def test_spawn_takes_negative_coordinates_a_patch_and_a_count(cli):
    patch = '{"plant": {"crop": "pumpkin"}}'
    ids = cli("spawn", "game:wheat", "-1.5", "--count", 2, "-.5", "-4e1", "--patch", patch).out.split()
    query = f"select entity_id, crop, x, y, z from plant natural join position where entity_id >= {ids[0]} order by 1"
    assert len(ids) == 2
    assert rows(cli, query) == [[id, "pumpkin", -1.5, -0.5, -40.0] for id in ids]


def test_a_table_is_aligned_and_keeps_ids_whole_in_a_narrow_terminal(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    shown = cli("sql", "select entity_id, '麦' as k, ripe_at, [1] as k from plant order by 1 limit 1")
    assert shown.out.splitlines() == [
        "           entity_id  k   ripe_at  k",
        "--------------------  --  -------  ---",
        f"{FIRST_PLANT}  麦  NULL     [1]",
        "(1 row)",
    ]
    assert cli("sql", "select 1 as n where false").out == "n\n-\n(0 rows)\n"


def test_csv_is_the_routes_own(cli):
    assert cli("sql", "select 'a,b' as t, null as n", "--csv") == Outcome(0, 't,n\r\n"a,b",\r\n', "")


def test_parameters_are_json_or_else_text(cli):
    words = [word for value in ("-5", '"5"', "a=b", "[1]") for word in ("--param", value)]
    assert rows(cli, "select ?, ?, ?, ?", *words) == [[-5, "5", "a=b", [1]]]
    assert rows(cli, "select $a, $b", "--param", "b=x=y", "--param", "a=1") == [[1, "x=y"]]


def test_log_shows_the_latest_or_those_after_a_number(cli):
    tx = cli("call", "sow", '{"crop": "pumpkin"}', "--json").json["tx"]
    line = cli("log", "--limit", 1).out.splitlines()[-1]
    assert line.split()[0] == str(tx)
    assert all(part in line for part in ("admin", "sow", "plant 1", '"crop":"pumpkin"'))
    assert [entry["reducer"] for entry in cli("log", "--after", 0, "--limit", 1, "--json").json["transactions"]] == [
        "world.init"
    ]


def test_a_worlds_text_is_shown_as_text(cli):
    arguments = json.dumps({"text": HOSTILE})
    assert cli("call", "echo", arguments).out == f"{HOSTILE_SHOWN}\n"
    assert cli("call", "echo", arguments, "--json").json["result"] == HOSTILE
    assert cli("sql", f'select ? as "{HOSTILE}"', "--param", HOSTILE).out.count(HOSTILE_SHOWN) == 2
    refused = cli("call", "refuse", arguments).err
    assert f"hint: {HOSTILE_SHOWN}" in refused
    assert refused.replace("\n", "").isprintable()


def test_a_crash_shows_the_worlds_code_and_none_of_ours(cli):
    before = rows(cli, "select count(*) from plant")
    crashed = cli("call", "crash")
    assert (crashed.status, crashed.out) == (1, "")
    assert crashed.err.startswith("error (reducer_failed): crash raised ZeroDivisionError")
    assert re.search(
        r"testing.py:24, in divide\n    return 1 / by\nTo run it again: worldstore replay \w{12}\n$", crashed.err
    )
    assert crashed.err.count("  at ") == 2
    assert "return 1 / by" in cli("call", "crash", "--json").json["error"]["traceback"]
    assert rows(cli, "select count(*) from plant") == before


@pytest.mark.parametrize(
    ("words", "code", "told"),
    [
        (["call", "sew"], "unknown_reducer", "hint: Did you mean 'sow'?"),
        (["call", "../sql?a#b"], "unknown_reducer", "../sql?a#b"),
        (["call", ".."], "unknown_reducer", "'..'"),
        (["call", ""], "unknown_reducer", "''"),
        (["call", "so\udcff"], "invalid_utf8", "UTF-8"),
        (["call", "sow"], "missing_argument", "crop"),
        (["call", "sow", "[]"], "wrong_type", "named arguments"),
        (["call", "sow", "{crop: wheat}"], "invalid_json", "single quotes"),
        (["call", "sow", "[" * 5000], "json_too_deep", "nested"),
        (["call", "harvest", '{"plant": 18446744073709551616}'], "out_of_range", "plant"),
        (["call", "harvest", '{"plant": 5}'], "unknown_entity", "5"),
        (["call", "chatter", "--idempotency-key", "a\nb"], "invalid_idempotency_key", "printable"),
        (["spawn", "wheat"], "unknown_archetype", "game:wheat"),
        (["spawn", "game:wheat", "nan", "0", "-inf"], "invalid_coordinate", "finite"),
        (["spawn", "game:wheat", "--count", "-1"], "out_of_range", "count"),
        (["spawn", "game:wheat", "--patch", '{"plnt": {}}'], "unknown_component", "plant"),
        (["sql", "from plnt"], "unknown_table", "plant"),
        (["sql", "select ?"], "invalid_parameters", "0 given"),
        (["sql", "select 1", "--token", "wrong"], "invalid_token", "not one of this world's"),
        (["log", "--limit", "10001"], "out_of_range", "page_rows"),
    ],
)
def test_wrong_input_fails_alike_with_and_without_a_server(server, unserved, words, code, told):
    served, opened = (run(*words, "--json", "--world", world) for world in (server.world, unserved))
    assert served == opened
    assert (served.status, served.json["error"]["code"]) == (1, code)
    assert told in served.err
    assert run(*words, "--world", server.world) == Outcome(1, "", served.err)


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["spawn", "game:wheat", "1", "two", "3"], "'two' is not a number"),
        (["spawn", "--cuont", "2", "game:wheat"], "Did you mean '--count'?"),
        (["sql", "select 1", "--csv", "--json"], "not both"),
        (["sql", "select $a, $b", "--param", "a=1", "--param", "2"], "NAME=VALUE"),
        (["log", "--limit", "0"], "--limit"),
        (["serve", "--port", "70000"], "--port"),
        (["--token", "secret", "validate"], "validate does not take it"),
        (["sqll"], "sql"),
    ],
)
def test_a_wrong_command_line_opens_nothing(world, words, told):
    refused = run("--world", world, *words)
    assert (refused.status, refused.out) == (2, "")
    assert told in refused.err
    assert not (world / "data").exists()


@pytest.mark.parametrize(
    ("words", "path", "body"),
    [
        (["sql", "from plant"], "/v1/sql", {"sql": "from plant"}),
        (["call", "echo", '{"text": "é"}'], "/v1/call/echo", {"text": "é"}),
        (["call", "sew"], "/v1/call/sew", {}),
        (["log"], "/v1/log", None),
    ],
)
def test_json_is_what_the_route_gives(server, words, path, body):
    headers = {"authorization": f"Bearer {(server.world / 'data/admin.token').read_text().strip()}"}
    reply = httpx.request(
        "GET" if body is None else "POST", server.url + path, json=body, headers=headers, trust_env=False
    )
    assert run(*words, "--json", "--world", server.world).out == reply.text + "\n"


def test_what_a_world_prints_stays_out_of_the_json(world):
    (world / "schema/noisy.py").write_text("print('loading')\n")
    called = run("call", "chatter", "--json", "--world", world)
    assert called.json == {"tx": 1, "result": None}
    assert {"loading", "debugging"} <= set(called.err.split())
    assert run("validate", "--json", "--world", world).json["ok"]
