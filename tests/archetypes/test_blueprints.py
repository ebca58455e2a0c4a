import json

import pytest

import worldstore as ws
from tests.archetypes.zoo import Health, Links, Model, OwnedBy, Position, spawn
from tests.engine.refusals import refused


@pytest.fixture
def source(zoo):
    zoo.define("crate", 'copyable: true, components: {"position": (), "health": (5, 5), "model": (asset: "crate")}')
    zoo.define("cart", 'parent: "game:crate", children: {"load": (archetype: "game:crate", offset: (0, 1, 0))}')
    zoo.define("king")
    return zoo.memory()


def copy(world, *entities):
    return json.loads(json.dumps(world.call("world.copy", entities=entities)))


def test_references_are_remapped_and_never_name_a_stranger(zoo, source):
    outsider, b = spawn(source), spawn(source, "game:crate", Health(1, 5))
    a = spawn(
        source, "game:crate", Links(outsider, b, None, [b, outsider, b], {"b": b, "x": outsider}), owner="ab" * 32
    )
    target = zoo.memory()
    target.call("world.spawn", count=10)
    with target.transaction() as tx:
        ids = tx.paste(copy(source, a, b))
        assert tx.get(ids[a], Links) == Links(None, ids[b], None, [ids[b], ids[b]], {"b": ids[b]})
        assert (min(ids.values()), tx.get(ids[b], Health), tx.owner(ids[a])) == (11, Health(1, 5), None)


def test_an_outside_reference_that_cannot_be_empty_is_refused(source):
    blueprint = copy(source, spawn(source, "game:crate"), spawn(source, "game:crate", OwnedBy(spawn(source))))
    with source.transaction() as tx:
        with refused("outside_reference", match="OwnedBy.master"):
            tx.paste(blueprint)
        assert len(tx.query(Health)) == 2


def test_children_come_along_and_all_move_by_the_offset(source):
    cart = spawn(source, "game:cart", at=(1, 0, 1), parent=spawn(source))
    ids = source.call("world.paste", blueprint=copy(source, cart), offset=[10, 0, 0])
    with source.transaction() as tx:
        new = ids[str(cart)]
        assert (len(ids), tx.parent(new), tx.get(tx.child(new, "load"), Position)) == (2, None, Position(11, 1, 1))


def test_a_paste_takes_the_other_worlds_definition_for_what_was_not_changed(zoo, source):
    blueprint = copy(source, spawn(source, "game:crate", Health(1, 5), at=(1, 2, 3), yaw=2))
    zoo.define("crate", 'copyable: true, components: {"position": (y: 9), "health": (7, 7), "model": (asset: "new")}')
    with zoo.memory().transaction() as tx:
        (new,) = tx.paste(blueprint).values()
        assert [tx.get(new, cls) for cls in (Position, Health, Model)] == [
            Position(1, 2, 3),
            Health(1, 5),
            Model("new", 2),
        ]


def test_only_copyable_entities_are_copied_or_pasted(source):
    crate = spawn(source, "game:crate")
    blueprint = copy(source, crate)
    blueprint["entities"][0]["archetype"] = "game:king"
    with refused("not_copyable"):
        source.call("world.paste", blueprint=blueprint)
    spawn(source, "game:king", parent=crate)
    with refused("not_copyable", match="game:king"):
        copy(source, crate)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"format": 2}, "invalid_blueprint"),
        ({"entity_id": "x"}, "invalid_blueprint"),
        ({"parent": "1"}, "invalid_blueprint"),
        ({"archetype": "game:crat"}, "unknown_archetype"),
        ({"variant": "big"}, "unknown_variant"),
        ({"patch": {"added": {"_owners": {}}}}, "unknown_component"),
        ({"patch": {"added": {"ghost": {}}}}, "forbidden_component"),
        ({"patch": {"added": {"diet": {}}}}, "missing_field"),
        ({"patch": {"changed": {"health": {"current": "many"}}}}, "wrong_type"),
        ({"bound": {"position": {"x": "NaN"}}}, "invalid_coordinate"),
        ({"tags": [""]}, "out_of_range"),
    ],
)
def test_a_wrong_blueprint_changes_nothing(source, change, code):
    blueprint = copy(source, spawn(source, "game:crate"))
    blueprint["entities"][0] |= change
    before = source.tx
    with pytest.raises(ws.Error) as raised:
        source.call("world.paste", blueprint=blueprint)
    assert (raised.value.code, source.tx) == (code, before)
