import pytest

from worldstore.sql import fetching

PUBLIC = ["account", "entities", "events", "health", "label", "order", "position", "position_chunks"]
ADMIN_VIEWS = [
    "tasks",
    "failures",
    "entity_parents",
    "offline_entities",
    "archived_entities",
    "table_memory",
    "connections",
    "players",
    "schedules",
]


@pytest.mark.parametrize(
    "query",
    ["from {}", "describe {}", "show {}", "from main.{}", "pivot {} on mood", "from pragma_table_info('{}')"],
)
def test_a_private_table_is_an_unknown_one(game, refusal, query):
    assert len(game.admin(query.format("brain"))) > 0
    private, unknown = (refusal(game.guest, query.format(name)) for name in ("brain", "brian"))
    assert private.code == unknown.code == "unknown_table"
    assert str(private).replace("brain", "brian") == str(unknown)


@pytest.mark.parametrize("query", ["from brian", "select secret_pla from health", "from information_schema.brian"])
def test_hints_name_nothing_private(game, refusal, query):
    text = str(refusal(game.guest, query))
    assert "brain" not in text
    assert "secret_plan" not in text


@pytest.mark.parametrize(
    "query",
    [
        "show tables",
        "select name from (show all tables)",
        "select table_name from information_schema.tables",
        "select view_name from duckdb_views() where not internal",
        "select name from sqlite_master",
    ],
)
def test_the_catalog_lists_what_the_caller_sees(game, query):
    assert sorted(game.admin(query).column(0).to_pylist()) == sorted([*PUBLIC, "brain", *ADMIN_VIEWS])
    assert sorted(game.guest(query).column(0).to_pylist()) == PUBLIC


def test_a_running_query_of_the_admin_shows_nothing_to_others(game, monkeypatch):
    fetch, listed = fetching.Fetcher.fetch, []

    def list_tables_meanwhile(*arguments):
        monkeypatch.undo()
        listed.extend(game.guest("select view_name from duckdb_views() where not internal").column(0).to_pylist())
        return fetch(*arguments)

    monkeypatch.setattr(fetching.Fetcher, "fetch", list_tables_meanwhile)
    game.admin("from brain")
    assert sorted(listed) == PUBLIC


@pytest.mark.parametrize("query", ["from pg_settings", "with pg_settings as (from pg_settings) from pg_settings"])
def test_settings_are_for_the_admin(game, refusal, query):
    assert len(game.admin(query)) > 0
    assert refusal(game.guest, query).code == "unknown_table"


def test_an_entity_needs_a_public_component(game):
    assert game.admin("from entities")["entity_id"].to_pylist() == game.ids
    assert game.guest("from entities")["entity_id"].to_pylist() == game.ids[:4]
    assert game.rows(game.guest("select entity_id from entities where entity_id in ?", [game.ids[3:]])) == [
        (game.ids[3],)
    ]


def test_events_of_private_kinds_are_left_out(game):
    assert game.rows(game.admin("select kind from events")) == [("plotted",), ("died",)]
    assert game.rows(game.guest("select kind from events")) == [("died",)]
    assert game.rows(game.guest("select count(*) from events where sequence = 1")) == [(0,)]
