import pytest

import worldstore as ws
from tests.visibility import guild
from tests.visibility.looking import ANN, BOB, CAT, PLAYERS, heard, texts


def test_party_chat(world):
    ann, bob, cat = map(world.as_caller, PLAYERS)
    ann.call("join", party=1)
    cat.call("join", party=2)
    ann.call("say", party=1, text="alone")
    bob.call("join", party=1)
    ann.call("say", party=1, text="welcome")
    assert [texts(each, "chat") for each in (ann, bob, cat)] == [["alone", "welcome"], ["alone", "welcome"], []]
    assert bob.sql("select who from member order by 1").column(0).to_pylist() == [ANN, BOB]
    bob.call("leave", party=1)
    ann.call("say", party=1, text="gone")
    assert texts(bob, "chat") == texts(bob, "member") == []
    assert [heard(each) for each in (ann, bob, cat)] == [["alone", "welcome", "gone"], ["welcome"], []]


def test_an_audience_is_that_of_the_commit_and_not_of_the_emit(world):
    world.as_caller(ANN).call("join", party=1)
    with world.transaction() as tx:
        tx.emit(guild.Said(1, "swap"))
        tx.table(guild.Member).delete((1, ANN))
        tx.table(guild.Member).insert(guild.Member(1, BOB))
    assert [heard(world.as_caller(each)) for each in (ANN, BOB)] == [[], ["swap"]]


def test_only_the_admin_is_told_an_audience(world):
    ann = world.as_caller(ANN)
    ann.call_many([("join", {"party": 1}), ("say", {"party": 1, "text": "hello"})])
    assert world.sql("select audience from events").to_pylist() == [{"audience": [ANN]}]
    assert world.events()["events"][0]["audience"] == [ANN]
    assert "audience" not in [*ann.sql("from events").column_names, *ann.events()["events"][0]]
    with pytest.raises(ws.QueryError, match="no column 'audience'"):
        ann.sql("select audience from events")


def test_a_trade_has_two_sides(world):
    ann, bob, cat = map(world.as_caller, PLAYERS)
    id = ann.call("offer", buyer=BOB, text="sword")
    assert [texts(each, "trade") for each in (ann, bob, cat)] == [["sword"], ["sword"], []]
    with world.transaction() as tx:
        tx.table(guild.Trade).upsert(guild.Trade(ANN, CAT, "sword", id))
    assert [texts(each, f"trade where id = {id}") for each in (ann, bob, cat)] == [["sword"], [], ["sword"]]
    with pytest.raises(ws.NotFound, match="no table 'trade'"):
        texts(world.as_caller(None), "trade")


def test_an_error_quotes_no_row_of_a_table_with_an_audience(world):
    id = world.as_caller(ANN).call("offer", buyer=None, text="sword")
    told = [str(each.call_many([("repeat_offer", {"id": id})])[0]) for each in (world, world.as_caller(BOB))]
    assert [("is unique" in text, "sword" in text) for text in told] == [(True, True), (True, False)]


def test_a_hint_names_the_tables_that_exist_for_the_caller():
    @ws.reducer(public=True)
    def look(tx: ws.Transaction, table: str) -> None:
        tx.table(table)

    with ws.World.memory(ws.Module(guild, look)) as world:
        errors = world.as_caller(ANN).call_many([(look, {"table": name}) for name in ("purze", "enlistd")])
    assert ["'purse'" in str(errors[0]), "enlisted" in str(errors[1])] == [True, False]
