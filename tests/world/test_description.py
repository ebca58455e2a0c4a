"""`world.schema`."""

import json

import worldstore as ws
from tests.declare import samples
from tests.declare.building import declare
from tests.storage.bank import bank
from worldstore.world.gateway import Gateway


def test_a_caller_is_told_only_of_what_is_public():
    class Flag(ws.Component, public=True):
        colour: str = "red"

    @ws.reducer(public=True)
    def wave(tx, times: ws.u8 = 2) -> None:
        """Wave the flag."""

    with ws.World.memory(bank(Flag, wave)) as world:
        assert [table["name"] for table in world.schema()["tables"]] == ["account", "flag", "receipt"]
        seen = world.as_caller(None).schema()
    ((table,), (reducer,)) = seen["tables"], seen["reducers"]
    assert table["columns"] == [
        {"name": "entity_id", "type": "entity", "shape": "entity"},
        {"name": "colour", "type": "str", "shape": "str", "default": "red"},
    ]
    assert (reducer["description"], reducer["parameters"]) == (
        "Wave the flag.",
        [{"name": "times", "type": "u8", "shape": "u8", "default": 2}],
    )


def test_the_archetype_tree_has_parents_and_abstract_ones():
    beast = ws.Archetype("game:beast", abstract=True)
    wolf = ws.Archetype("game:wolf", parent="game:beast", variants=[ws.Variant("grey")])
    with ws.World.memory(ws.Module(wolf, beast)) as world:
        assert Gateway(world).archetypes()["archetypes"] == [
            {"id": "game:beast", "parent": None, "abstract": True, "variants": []},
            {"id": "game:wolf", "parent": "game:beast", "abstract": False, "variants": ["grey"]},
        ]


def test_every_type_and_default_has_a_strict_json_form(tmp_path):
    columns = {f"c{at}": column for at, column in enumerate(samples.columns())}
    kinds = {name: kind for name, (kind, _) in columns.items()}
    defaults = {name: values[0] for name, (_, values) in columns.items()}
    samples.write_static_data(tmp_path)
    module = ws.Module(declare("Sample", ws.Component, kinds, defaults), samples.Monster, static_data=tmp_path)
    with ws.World.memory(module) as world:
        described = json.loads(json.dumps(world.schema(), allow_nan=False))["tables"][-1]["columns"]
    assert [column["name"] for column in described if "default" in column] == list(columns)
