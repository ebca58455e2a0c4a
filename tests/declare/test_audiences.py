"""`public="owner"`, `visible_to` and `ws.Members`, as declarations."""

import pytest

import worldstore as ws
from tests.declare.building import declare

FIELDS = {"id": int, "who": ws.Identity, "party": int, "ratio": float, "names": list[str], "crowd": list[ws.Identity]}
Roster = declare("Roster", ws.Table, FIELDS, primary_key="id")
Pair = declare("Pair", ws.Table, {"party": int, "one": ws.Identity, "other": ws.Identity}, primary_key="party")
Empty = declare("Empty", ws.Table, {"party": int}, primary_key="party")
Cheered = declare("Cheered", ws.Event, {"party": int, "who": ws.Identity})
Stray = declare("Stray", ws.Table, FIELDS, primary_key="id")


def module(*more, **options):
    return ws.Module(Roster, Pair, Empty, Cheered, declare("A", ws.Table, FIELDS, primary_key="id", **options), *more)


def only_problem(*more, **options):
    with pytest.raises(ws.InvalidWorld) as raised:
        module(*more, **options)
    (found,) = raised.value.diagnostics
    return found


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"public": "owner"}, "is for components"),
        ({"public": "friends"}, "or 'owner'"),
        ({"public": True, "visible_to": "who"}, "would hide nothing"),
        ({"visible_to": ()}, "names nobody"),
        ({"visible_to": None}, "no field None"),
        ({"visible_to": "whom"}, "Did you mean 'who'?"),
        ({"visible_to": ("who", "party")}, "A.party is not a ws.Identity"),
        ({"visible_to": "names"}, "A.names is not a ws.Identity"),
        ({"visible_to": Roster}, "has no field"),
        ({"visible_to": ws.Members("Rooster", on="party")}, "Did you mean"),
        ({"visible_to": ws.Members(Stray, on="party")}, "not a table or a component of this world"),
        ({"visible_to": ws.Members(Cheered, on="party")}, "not a table or a component of this world"),
        ({"visible_to": ws.Members([Roster], on="party")}, "not a table or a component of this world"),
        ({"visible_to": ws.Members(Roster, on="parti")}, "Did you mean 'party'?"),
        ({"visible_to": ws.Members(Pair, on="id", identity="one")}, "Pair has no field 'id'"),
        ({"visible_to": ws.Members(Roster, on=("party",))}, "one of each"),
        ({"visible_to": ws.Members(Roster, on=("party", "who"))}, "need one type"),
        ({"visible_to": ws.Members(Roster, on="ratio")}, "need one type"),
        ({"visible_to": ws.Members(Roster, on="names")}, "need one type"),
        ({"visible_to": ws.Members(Pair, on="party")}, "has 2 ws.Identity fields"),
        ({"visible_to": ws.Members(Empty, on="party")}, "has 0 ws.Identity fields"),
        ({"visible_to": ws.Members(Roster, on="party", identity="crowd")}, "Roster.crowd"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_rule_gives_one_diagnostic(options, words):
    found = only_problem(**options)
    assert (found.code, found.object) == ("invalid_option", "A")
    assert words in str(found)


def test_a_static_table_is_public_or_private():
    assert only_problem(declare("S", ws.StaticTable, {"key": str}, source="s.csv", visible_to="key")).object == "S"


def test_a_wrong_listing_table_is_blamed_alone():
    broken = declare("Broken", ws.Table, FIELDS)
    assert only_problem(broken, visible_to=ws.Members(broken, on="party")).object == "Broken"


def test_a_rule_adds_the_indexes_that_are_missing():
    rule = ("who", "crowd", ws.Members(Pair, on="party", identity="other"))
    tables = module(visible_to=rule, indexes=[("who", "id")]).tables
    indexes = {table.name: [index.name for index in table.indexes] for table in tables}
    assert (indexes["a"], indexes["pair"]) == (["id", "who_id", "party"], ["party", "other"])
