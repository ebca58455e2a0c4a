import time

import pytest

from worldstore.engine.caller import ADMIN_CALLER
from worldstore.spacetime.tickets import Tickets

DATABASE = "/v1/database/world"
TICKET = "/v1/identity/websocket-token"


def test_a_call_takes_its_arguments_in_order(server):
    reply = server.player.post(f"{DATABASE}/call/transfer", json=["ordered", 2, 3, 5])
    assert (reply.status_code, reply.content) == (200, b"")
    assert "spacetime-identity" not in reply.headers
    assert server.rows("select source, target, amount from receipt where id = 'ordered'") == [[2, 3, 5]]


@pytest.mark.parametrize(
    ("path", "body", "status", "start"),
    [
        (f"{DATABASE}/call/transfer", b'["poor", 2, 3, 2000000000]', 530, "too_poor: The account has too little. Ask"),
        (f"{DATABASE}/call/hurt", b"[999999, 1]", 530, "unknown_entity"),
        (f"{DATABASE}/call/transfer", b'["few"]', 400, "missing_argument"),
        (f"{DATABASE}/call/shout", b'["too", "many"]', 400, "unknown_argument"),
        (f"{DATABASE}/call/shout", b"[1]", 400, "wrong_type"),
        (f"{DATABASE}/call/shout", b"7", 400, "wrong_type"),
        (f"{DATABASE}/call/shout", b"[", 400, "invalid_json"),
        (f"{DATABASE}/call/shoot", b"[]", 404, "unknown_reducer"),
        (f"{DATABASE}/call/world.despawn", b"[1]", 403, "forbidden"),
        (f"{DATABASE}/sql", b"delete from account", 400, "not_read_only"),
        (f"{DATABASE}/sql", b"select * from secret_lair", 404, "unknown_table"),
        (f"{DATABASE}/schema", b"", 404, "unknown_route"),
        (DATABASE, b"", 404, "unknown_route"),
        (f"{DATABASE}/subscribe", b"", 400, "invalid_handshake"),
        (f"{TICKET}s", b"", 404, "unknown_route"),
        ("/v1/database/other/sql", b"select 1", 404, "unknown_database: There is no database 'other'. This one is"),
    ],
)
def test_errors_are_plain_text(server, path, body, status, start):
    reply = server.player.post(path, content=body)
    assert (reply.status_code, reply.text[: len(start)]) == (status, start)
    assert reply.headers["content-type"].startswith("text/plain")


def test_only_post_is_taken(server):
    reply = server.player.get(f"{DATABASE}/call/whoami")
    assert (reply.status_code, reply.headers["allow"]) == (405, "POST")


def test_a_caller_without_a_token_is_given_one(server):
    headers = server.anonymous.post(f"{DATABASE}/call/whoami").headers
    token = headers["spacetime-identity-token"]
    assert server.client(token).post("/v1/call/whoami").json()["result"] == headers["spacetime-identity"]
    assert "spacetime-identity" not in server.anonymous.post(f"{DATABASE}/call/whoami?token={token}").headers
    assert server.anonymous.post(f"{DATABASE}/call/whoami?token=wrong").status_code == 401


def test_a_query_has_a_schema_and_positional_rows(server):
    sql = f"select 7::int hp, (2 ** 63)::ubigint id, nullif(n, 1) n, [true] l, 0x{'A' * 64} who from range(2) t(n)"
    (result,) = server.player.post(f"{DATABASE}/sql", content=sql).json()
    assert result["rows"] == [[7, 2**63, n, "[true]", "a" * 64] for n in ([0, 0], [1, []])]
    hp, id, n, *_ = result["schema"]["elements"]
    assert (hp, id["algebraic_type"]) == ({"name": {"some": "hp"}, "algebraic_type": {"I32": []}}, {"U64": []})
    assert n["algebraic_type"]["Sum"]["variants"][0] == {"name": {"some": "some"}, "algebraic_type": {"I64": []}}
    assert result["total_duration_micros"] > 0 and result["stats"]["rows_inserted"] == 0


def test_a_ticket_needs_a_token_and_is_good_only_for_a_socket(server):
    assert server.anonymous.post(TICKET).status_code == 401
    holder = server.client(server.admin.post(TICKET).json()["token"])
    assert {holder.post(path).status_code for path in (TICKET, f"{DATABASE}/call/whoami", "/v1/call/whoami")} == {401}


@pytest.mark.parametrize(("age", "caller"), [(55, ADMIN_CALLER), (61, None)])
def test_a_ticket_lasts_a_minute(monkeypatch, age, caller):
    tickets, then = Tickets(), time.time() - age
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: then)
        ticket = tickets.issue(ADMIN_CALLER).encode()
    assert tickets.caller(ticket) is caller
    assert Tickets().caller(ticket) is None


def test_only_pages_of_a_listed_origin_are_served(server):
    listed, other = {"origin": "https://game.example"}, {"origin": "https://other.example"}
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    for reply in (
        server.anonymous.options(TICKET, headers=listed | asking),
        server.player.post(TICKET, headers=listed),
        server.anonymous.post(f"{DATABASE}/call/whoami", headers=listed),
    ):
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, listed["origin"])
    assert "spacetime-identity-token" in reply.headers["access-control-expose-headers"]
    before = server.tx()
    assert server.anonymous.post(f"{DATABASE}/call/shout", json=["hi"], headers=other).status_code == 403
    assert server.tx() == before
