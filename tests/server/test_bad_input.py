import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.server.process import failure
from worldstore.errors import Error
from worldstore.server.json_input import MAX_JSON_DEPTH, decode_json

HURT, SPAWN, ECHO = "/v1/call/hurt", "/v1/call/spawn", "/v1/call/echo"

# The path, the body (None for a GET), the status, the code, and words of the message or hint.
CASES = [
    (HURT, b'{"target": 1}', 422, "missing_argument", "'amount'"),
    (HURT, b'{"target": 1, "amont": 1}', 422, "unknown_argument", "Did you mean 'amount'?"),
    (HURT, b'{"target": 1, "amount": "two"}', 422, "wrong_type", "amount"),
    (HURT, b'{"target": true, "amount": 1}', 422, "wrong_type", "target"),
    (HURT, b"[1, 2]", 422, "wrong_type", "named arguments"),
    (HURT, b'{"target": 1, "amount": 9223372036854775808}', 422, "out_of_range", "amount"),
    (HURT, b'{"target": 1, "amount": -2147483648}', 422, "out_of_range", "current"),
    (HURT, b'{"target": 1, "amount": %b}' % (b"9" * 4000), 422, "out_of_range", "huge"),
    (HURT, b'{"target": 1, "amount": %b}' % (b"9" * 100_000), 422, "out_of_range", "too large"),
    (HURT, b'{"target": 999999, "amount": 1}', 404, "unknown_entity", "999999"),
    (HURT + "?amount=1", b"", 422, "unknown_parameter", "in the body"),
    (SPAWN, b'{"x": 1e999}', 422, "out_of_range", "too large"),
    (SPAWN, b'{"x": %b}' % (b"9" * 400), 422, "out_of_range", "x"),
    (SPAWN, b'{"x": "NaN"}', 422, "invalid_coordinate", "nan"),
    (SPAWN, b'{"x": NaN}', 400, "invalid_json", 'the string "NaN"'),
    (SPAWN, b'{"x": 1', 400, "invalid_json", "truncated"),
    (SPAWN, b"{} {}", 400, "invalid_json", "trailing"),
    (ECHO, b'{"value": "\xff"}', 400, "invalid_utf8", "Byte 11"),
    (ECHO, b'{"value": "\\ud800"}', 400, "invalid_json", "lone surrogate"),
    (ECHO, b'{"\\udc00": 1}', 400, "invalid_json", "lone surrogate"),
    (ECHO, b"[" * 100_000, 400, "json_too_deep", "64"),
    (ECHO, b" " * (8 * 2**20 + 1), 413, "body_too_large", "limits.body_bytes"),
    ("/v1/call/hurtt", b"{}", 404, "unknown_reducer", "Did you mean 'hurt'?"),
    ("/v1/call/%ff%00", b"{}", 404, "unknown_reducer", "no reducer"),
    ("/v1/call/", b"{}", 404, "unknown_reducer", "no reducer"),
    ("/v1/batch", b"", 422, "missing_field", "'calls'"),
    ("/v1/batch", b"[]", 422, "wrong_type", "an object"),
    ("/v1/batch", b'{"calls": {}}', 422, "wrong_type", "an array"),
    ("/v1/batch", b'{"calls": [], "atomic": 1}', 422, "wrong_type", "true or false"),
    ("/v1/batch", b'{"calls": [], "atomc": true}', 422, "unknown_field", "Did you mean 'atomic'?"),
    ("/v1/batch", b'{"calls": [%b0]}' % (b"0," * 10_000), 413, "batch_too_large", "limits.batch_calls"),
    ("/v1/sql", b"selec 1", 400, "invalid_sql", ""),
    ("/v1/sql", b"", 400, "invalid_sql", ""),
    ("/v1/sql", b"from helth", 404, "unknown_table", "Did you mean 'health'?"),
    ("/v1/sql", b"delete from health", 400, "not_read_only", ""),
    ("/v1/sql", b"select '\xff'", 400, "invalid_utf8", "Byte 8"),
    ("/v1/sql", b'{"sql": ', 400, "invalid_json", "truncated"),
    ("/v1/sql", b'{"sql": 1}', 422, "wrong_type", "a string"),
    ("/v1/sql", b'{"sql": "select ?", "param": [1]}', 422, "unknown_field", "Did you mean 'params'?"),
    ("/v1/sql", b'{"sql": "select ?", "params": [%b]}' % (b"9" * 50), 400, "invalid_parameters", "128 bits"),
    ("/v1/sql", b'{"sql": "select 1", "as_of": true}', 422, "wrong_type", "as_of must be"),
    ("/v1/ping", b"", 405, "method_not_allowed", "GET"),
    (HURT, None, 405, "method_not_allowed", "POST"),
    ("/v1/sql", None, 405, "method_not_allowed", "POST"),
    ("/v1/helth", None, 404, "unknown_route", "Did you mean '/v1/health'?"),
    ("/v1/health/", None, 404, "unknown_route", "Did you mean '/v1/health'?"),
    ("/docs", None, 404, "unknown_route", "/openapi.json"),
    ("/v1/entities/999999", None, 404, "unknown_entity", "999999"),
    ("/v1/entities/boar", None, 422, "wrong_type", "'boar'"),
    ("/v1/entities/%D9%A1", None, 422, "wrong_type", "whole number"),
    (f"/v1/entities/{2**64}", None, 422, "out_of_range", str(2**64)),
    ("/v1/near?x=0&z=0&radus=1", None, 422, "unknown_parameter", "Did you mean 'radius'?"),
    ("/v1/near?X=0&z=0", None, 422, "unknown_parameter", "Did you mean 'x'?"),
    ("/v1/near?x=0&x=1&z=0", None, 422, "repeated_parameter", "'x'"),
    ("/v1/near?z=0", None, 422, "missing_argument", "'x'"),
    ("/v1/near?x=0&y=0", None, 422, "missing_argument", "'z'"),
    ("/v1/near?x=east&z=0", None, 422, "wrong_type", "'east'"),
    ("/v1/near?x=nan&z=0", None, 422, "invalid_coordinate", "nan"),
    ("/v1/near?x=0&z=0&radius=nan", None, 422, "invalid_radius", "nan"),
    ("/v1/near?x=0&z=0&limit=10001", None, 422, "out_of_range", "limits.page_rows"),
    ("/v1/near?x=0&z=0&component=positon", None, 404, "unknown_component", "Did you mean 'position'?"),
    ("/v1/near?x=0&z=0&component=health", None, 422, "not_spatial", "health"),
    ("/v1/events?after=-1", None, 422, "out_of_range", "after"),
    ("/v1/events?after=" + "9" * 5000, None, 422, "out_of_range", "after"),
    ("/v1/events?kind=shoutd", None, 404, "unknown_event", "Did you mean 'shouted'?"),
    ("/v1/ping?verbose", None, 422, "unknown_parameter", "'verbose'"),
]


@pytest.mark.parametrize(("path", "body", "status", "code", "words"), CASES, ids=lambda value: str(value)[:30])
def test_bad_input_is_named_and_changes_nothing(server, path, body, status, code, words):
    before = server.tx()
    response = server.player.request("GET" if body is None else "POST", path, content=body)
    assert failure(response) == (status, code)
    assert words in "{message} {hint}".format(**response.json()["error"])
    assert len(response.content) < 1000
    assert server.tx() == before


def test_a_wrong_method_is_told_the_right_ones(server):
    assert server.player.delete("/v1/batch").headers["allow"] == "POST"
    assert server.player.delete("/v1/schema").headers["allow"] == "GET, HEAD"


def test_a_byte_order_mark_is_skipped(server):
    assert server.player.post(ECHO, content=b'\xef\xbb\xbf{"value": 1}').json()["result"] == 1


@given(st.text('"\\[]{}a'), st.integers(MAX_JSON_DEPTH - 1, MAX_JSON_DEPTH + 2))
def test_brackets_inside_strings_are_not_depth(text, depth):
    value = text * 40
    for level in range(depth):
        value = [text, value] if level % 2 else {text: value}
    if depth <= MAX_JSON_DEPTH:
        assert decode_json(json.dumps(value).encode()) == value
    else:
        with pytest.raises(Error, match="nested"):
            decode_json(json.dumps(value).encode())


NAMES = st.sampled_from(["value", "x", "number", "kit", "calls", "reducer", "args", "atomic", "sql", "params", "echo"])
LEAVES = st.none() | st.booleans() | st.integers(-(2**200), 2**200) | st.floats() | NAMES | st.text(st.characters())
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3))


@given(VALUES)
def test_no_value_causes_a_500(server, value):
    for path, body in [
        (ECHO, {"value": value}),
        (SPAWN, {"x": value}),
        ("/v1/call/inspect", {"kit": value}),
        ("/v1/batch", value),
        ("/v1/batch", {"calls": [value, {"reducer": value}, {"reducer": "echo", "args": value}]}),
        ("/v1/sql", {"sql": "select ?", "params": [value]}),
    ]:
        key = {"idempotency-key": str(hash(repr((path, body))))}
        response = server.player.post(path, content=json.dumps(body), headers=key)
        assert response.status_code == 200 or failure(response)[0] < 500
        assert "failed on the server" not in response.text


@given(st.binary(max_size=8) | (st.integers(-(2**70), 2**70) | st.floats()).map(str))
def test_no_parameter_causes_a_500(server, value):
    near = [f"/v1/near?component=position&x=0&z=0&{name}=" for name in ("y", "radius", "layer", "space", "limit")]
    others = ["/v1/events?after=", "/v1/events?kind=", "/v1/log?after=", "/v1/entities/", "/v1/ping?"]
    for start in near + others:
        response = server.admin.get(start + quote(value, safe=""))
        assert response.status_code == 200 or failure(response)[0] < 500
