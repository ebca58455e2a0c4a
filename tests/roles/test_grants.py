import duckdb
import pytest

import worldstore as ws
from tests.roles import office
from worldstore.declare.identity import token_identity, token_name
from worldstore.spacetime.typescript import bindings

PLAYER = "a" * 64


@pytest.fixture
def world():
    with ws.World.memory(ws.Module(office, player_archetype="game:visitor")) as opened:
        yield opened


@pytest.mark.parametrize(
    ("role", "reducers", "tables"),
    [
        ("npc", {"think", "copy_note", "whoami", "my_entity"}, {"spot", "note"}),
        ("courier", {"copy_note", "whoami", "my_entity"}, set()),
        (None, {"whoami", "my_entity"}, set()),
        ("analytics", set(), {"spot", "note", "ledger"}),
        ("backup", set(), set()),
    ],
)
def test_a_role_has_its_grants_and_no_more(world, role, reducers, tables):
    access = world.as_role(role) if role else world.as_caller(PLAYER)
    schema = access.schema()
    assert {each["name"] for each in schema["reducers"]} == reducers
    assert {each["name"] for each in schema["tables"]} & {"spot", "note", "ledger"} == tables
    for name in {each["name"] for each in world.schema()["reducers"]} - reducers:
        with pytest.raises(ws.Forbidden):
            access.call(name)
        with pytest.raises(ws.Forbidden):
            access.call_many([(name, {})], atomic=True)
        assert isinstance(access.call_many([(name, {})])[0], ws.Forbidden)
    for name in {"spot", "note", "ledger", "schedules", "table_memory", "failures"} - tables:
        with pytest.raises(ws.NotFound):
            access.sql(f"from {name}")


def test_a_token_is_told_of_no_other_role(world):
    def readers(access):
        return next(table["read_by"] for table in access.schema()["tables"] if table["name"] == "note")

    assert (readers(world), readers(world.as_role("clerk"))) == (["clerk", "npc"], ["clerk"])


def test_an_error_quotes_a_row_only_to_a_role_that_reads_it(world):
    world.call("think", text="xyzzy")
    for role in ("npc", "courier"):
        with pytest.raises(ws.ConstraintViolation) as raised:
            world.as_role(role).call("copy_note", id=1)
        assert ("xyzzy" in str(raised.value)) == (role == "npc")


def test_a_token_is_no_player(world):
    assert world.as_caller(PLAYER).call("my_entity")
    with pytest.raises(ws.NotFound, match="service token is no player"):
        world.as_role("npc").call("my_entity")


def test_bindings_are_for_one_role():
    module = ws.Module(office)
    assert ['"think"' in bindings(module, role) for role in (None, "npc", "clerk")] == [False, True, False]
    assert ['"note"' in bindings(module, role) for role in (None, "npc", "clerk")] == [False, True, True]


@pytest.mark.parametrize(
    ("given", "public", "said"),
    [
        (7, False, "not 7"),
        ((), False, "role's name"),
        ("a, b", False, "a, b"),
        ("admin", False, "no role"),
        ("a", True, "public"),
    ],
)
def test_a_wrong_grant_is_refused_at_load(given, public, said):
    class Thing(ws.Component, read_by=given, public=public):
        size: int = 0

    @ws.reducer(allow=given, public=public)
    def act(tx: ws.Transaction) -> None: ...

    for declaration in (Thing, act):
        with pytest.raises(ws.InvalidWorld, match=said):
            ws.Module(declaration)


@pytest.mark.parametrize("name", ["0", "p", "x0", "A.b-c_d", "p" * 24])
def test_an_identity_spells_its_tokens_name(name):
    assert token_name(token_identity(name, b"\0\xff\n0")) == name


def test_the_log_names_a_revoked_token_everywhere(tmp_path):
    with ws.World.open(ws.Module(office), tmp_path / "data") as world:
        for name in ("first", "twenty-four-characters.p"):
            world.as_token(world.tokens.create(name, "npc")["token"]).call("think", text=name)
            world.tokens.revoke(name)
        world.call("think", text="admin")
        expected = ["first", "twenty-four-characters.p", None]
        query = "select token from transactions where reducer = 'think' order by tx"
        for _ in ("in the log", "in the archive"):
            entries = world.log()["transactions"]
            assert [each.get("token") for each in entries if each["reducer"] == "think"] == expected
            assert world.sql(query, history=True).column(0).to_pylist() == expected
            world.compact()
        world.export(tmp_path / "export")
    with duckdb.connect(tmp_path / "export/views.duckdb", read_only=True) as export:
        assert [name for (name,) in export.sql(query).fetchall()] == expected
