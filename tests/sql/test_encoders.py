import csv
import io
import json
import os
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from worldstore.sql import SqlEngine, result_to_arrow, result_to_csv, result_to_json


@pytest.fixture(scope="module")
def run(game):
    queries = SqlEngine(game.world._engine)
    yield lambda sql, *params: queries.query(sql, params, admin=True)
    queries.close()


def strict_json(data):
    return json.loads(data, parse_constant=pytest.fail)


JSON_FORMS = [
    ("1::ubigint", "1"),
    ("-9007199254740992", -(2**53)),
    ("9007199254740993", "9007199254740993"),
    ("5::hugeint", 5),
    (f"{2**127 - 1}::hugeint", str(2**127 - 1)),
    (f"{2**128 - 1}::uhugeint", str(2**128 - 1)),
    (f"'{10**50}'::bignum", str(10**50)),
    ("1.10", 1.1),
    ("0.12345678901234567890", "0.12345678901234567890"),
    ("7::decimal(3, 0)", 7),
    ("'nan'::float", "NaN"),
    ("'-inf'::double", "-Infinity"),
    ("date '0001-01-01'", "0001-01-01"),
    ("date '12345-02-28'", "+012345-02-28"),
    ("date '0044-03-15 (BC)'", "-000043-03-15"),
    ("date '-infinity'", "-infinity"),
    ("timestamp '1969-12-31 23:59:59.5'", "1969-12-31T23:59:59.500000"),
    ("timestamptz '2020-01-01 00:00:00+02'", "2019-12-31T22:00:00Z"),
    ("timestamptz 'infinity'", "infinity"),
    ("timestamp '20000-01-01'", "+020000-01-01T00:00:00"),
    ("'2020-01-01 00:00:00.000000001'::timestamp_ns", "2020-01-01T00:00:00.000000001"),
    ("time '24:00:00'", "24:00:00"),
    ("timetz '01:02:03+04'", "01:02:03+04"),
    ("interval 0 second", "P0D"),
    ("interval 90 minute", "PT5400S"),
    ("interval '14 months 1 day 0.5 seconds'", "P14M1DT0.5S"),
    ("interval '1 month -1 day'", "P1M-1D"),
    ("interval 2000000000 day", "P2000000000D"),
    ("'00000000-0000-0000-0000-000000000001'::uuid", "00000000-0000-0000-0000-000000000001"),
    ("'101'::bit", "101"),
    ("'a'::enum('a', 'b')", "a"),
    ("'[1]'::json", "[1]"),
    ("[1]::variant", "[1]"),
    ("map {1: 'a', 2: null}", {"1": "a", "2": None}),
    ("[1, 2]::ubigint[2]", ["1", "2"]),
    ("(1, 'a')", [1, "a"]),
    ("union_value(n := 1::ubigint)", {"n": "1"}),
    ("{}", {}),
    ("null", None),
]


@pytest.mark.parametrize(("expression", "expected"), JSON_FORMS)
def test_json_forms_alone_and_nested(run, expression, expected):
    result = run(f"""select v, [v, null], {{'"': v}}, map {{'k': v}} from (values ({expression}), (null)) t(v)""")
    rows = [[value, [value, None], {'"': value}, {"k": value}] for value in (expected, None)]
    assert json.dumps(strict_json(result_to_json(result))["rows"]) == json.dumps(rows)


def test_every_type_of_duckdb_encodes(run):
    result = run("from test_all_types()")
    rows = strict_json(result_to_json(result))["rows"]
    assert [len(row) for row in rows] == [result.table.num_columns] * 3
    assert set(rows[2]) == {None}
    assert len(list(csv.reader(io.StringIO(result_to_csv(result).decode().replace("\0", ""))))) == 4
    assert pa.ipc.open_stream(result_to_arrow(result)).read_all().shape == result.table.shape


def test_json_of_many_batches_and_of_none(run):
    rows = strict_json(result_to_json(run("select [range], to_days(range::int) from range(40000)")))["rows"]
    assert rows == [[[n], f"P{n}D"] for n in range(40_000)]
    result = run("select 1 as a, interval 1 day as a where false")
    columns = [{"name": "a", "type": "INTEGER"}, {"name": "a", "type": "INTERVAL"}]
    assert strict_json(result_to_json(result)) == {"tx": result.tx, "columns": columns, "rows": []}


def test_sums_and_intervals_suit_python(game, run):
    (row,) = game.rows(run(f"select sum(2), sum({2**63}), interval 36 hour").table)
    assert [(type(value), value) for value in row] == [(int, 2), (Decimal, 2**63), (timedelta, timedelta(hours=36))]


def test_csv(run):
    result = run("""select -5 as "=n", -1.5::double as f, null as z, '' as e, 'a,"b"' as t, [{'k': 'v'}] as l""")
    assert result_to_csv(result) == b'''\'=n,f,z,e,t,l\r\n-5,-1.5,,"","a,""b""","[{""k"":""v""}]"\r\n'''


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t1", "\r1", "  =1", "\uff1d1", "-1\n1"])
def test_text_never_becomes_a_formula(run, text):
    rows = list(csv.reader(io.StringIO(result_to_csv(run("select ?, '-12.5'", text)).decode(), newline="")))
    assert rows[1:] == [[f"'{text}", "-12.5"]]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("text", ["\t=1", "\r=1", "-1\n=1", "a;=1;", 'a;"=1', "a\t @b", "a\r\n\r\n+1", "a;;\uff1d1"])
def test_no_formula_starts_inside_text_whatever_the_spreadsheet_splits_at(run, text, delimiter):
    name = text.replace('"', '""')
    data = result_to_csv(run(f'select 1, $1 as "{name}", [$1], {{k: $1}}, map {{$1: 1}}', text)).decode()
    cells = [cell for row in csv.reader(io.StringIO(data, newline=""), delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@\uff1d"))]


def test_text_does_not_carry_on_from_a_negative_number(run):
    result = run("select -5 as a, '1+f(2)' as b, 3 as c, null as d, 'x;y' as e")
    assert result_to_csv(result) == b'a,b,c,d,e\r\n-5,"1+f(2)",3,,"x;y"\r\n'


def test_arrow(run):
    result = run("from label")
    table = pa.ipc.open_stream(result_to_arrow(result)).read_all()
    assert table.equals(result.table)
    assert table.schema.metadata == {b"tx": str(result.tx).encode()}


def test_duckdb_loads_late_and_ignores_the_machines_zone():
    script = """
import sys, worldstore as ws, worldstore.sql
with ws.World.memory(ws.Module()) as world:
    print("duckdb" in sys.modules, world.sql("select timestamptz '2020-01-01'").column(0)[0].as_py())
"""
    done = subprocess.run([sys.executable, "-c", script], env={**os.environ, "TZ": "Asia/Tokyo"}, capture_output=True)
    assert done.stdout.decode().strip() == "False 2020-01-01 00:00:00+00:00", done.stderr
