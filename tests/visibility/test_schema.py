"""What a caller is told of the classes themselves."""

import worldstore as ws
from tests.declare.building import declare
from tests.visibility import guild
from tests.visibility.looking import ANN


def described(reader):
    schema = reader.schema()
    return {each["name"]: each for each in (*schema["tables"], *schema["events"])}


def test_a_class_with_an_audience_exists_for_any_identity_and_not_without_one(world):
    assert set(described(world)) - set(described(world.as_caller(ANN))) == {"brain", "enlisted", "plotted"}
    assert set(described(world.as_caller(None))) == {"position", "rang"}
    archetypes = [set(each.schema()["archetypes"]) for each in (world.as_caller(ANN), world.as_caller(None))]
    assert archetypes == [{"game:rock", "game:chest"}, {"game:rock"}]


def test_the_rule_is_told_without_naming_a_private_table(world):
    for reader, listing in ((world, "enlisted"), (world.as_caller(ANN), None)):
        rules = {name: each["visible_to"] for name, each in described(reader).items()}
        assert rules["beacon"] == {"owner": True, "fields": ["spies"], "members": [{"on": "squad", "table": listing}]}
        assert rules["said"] == {"owner": False, "fields": [], "members": [{"on": "party", "table": "member"}]}
        assert rules["position"] is None


def test_only_what_a_client_can_read_changes_the_schema_hash():
    def hash_with(*classes):
        with ws.World.memory(ws.Module(guild, *classes)) as world:
            return world.schema()["schema_hash"]

    def extra(**options):
        return declare("Extra", ws.Component, {"x": int}, **options)

    assert hash_with() == hash_with(extra()) != hash_with(extra(public="owner"))
