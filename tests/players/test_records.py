import copy
import json

import pytest

import worldstore as ws
from tests.players.tavern import ANN, BOB, Friends, Position, Purse, around, me, module


class Mana(ws.Component):
    left: int = 0
    focus: ws.Entity | None = None
    teacher: ws.Entity | None = None


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """Ann's, while the mod with `Mana` is installed, and once it is not."""
    data = tmp_path_factory.mktemp("data")
    with ws.World.open(module(Mana), data) as world:
        ann = world.as_caller(ANN).call(me)
        with world.transaction() as tx:
            lamp, stranger = tx.child(ann, "lamp"), tx.spawn()
            for row in (Position(4, 2), Purse(70), Friends(stranger, [stranger, lamp]), Mana(9, lamp, stranger)):
                tx.set(ann, row)
        installed = world.call("world.export_player", identity=ANN)
    with ws.World.open(module(), data) as world:
        both = {"installed": installed, "uninstalled": world.call("world.export_player", identity=ANN)}
    return json.loads(json.dumps(both))


@pytest.mark.parametrize("source", ["installed", "uninstalled"])
@pytest.mark.parametrize("mods", [(), (Mana,)], ids=["without_mod", "with_mod"])
def test_a_record_moves_to_a_world_that_uses_its_ids(records, tmp_path, source, mods):
    with ws.World.open(module(*mods), tmp_path) as world:
        world.call("world.spawn", count=10)
        ann = world.call("world.import_player", record=records[source])
        assert (ann, around(world), world.verify()) == (11, [], [])
    with ws.World.open(module(Mana), tmp_path) as world, world.connect(ANN), world.transaction() as tx:
        lamp = tx.child(tx.player(ANN), "lamp")
        assert tx.within(Position, (0, 0), 9) == [ann, lamp]
        found = [tx.get(ann, cls) for cls in (Position, Purse, Friends, Mana)]
        assert found == [Position(4, 2), Purse(70), Friends(None, [lamp]), Mana(9, lamp, None)]


def test_replacing_keeps_the_id_and_what_refers_to_it(records, world):
    with world.connect(BOB), world.transaction() as tx:
        bob = tx.player(BOB)
        fan, old_lamp = tx.spawn(Friends(best=bob)), tx.child(bob, "lamp")
        with pytest.raises(ws.ConstraintViolation, match="replace=True"):
            tx.import_player(records["installed"], BOB)
        assert tx.import_player(records["installed"], BOB, replace=True) == bob
        lamp = tx.child(bob, "lamp")
        assert (tx.get(fan, Friends).best, tx.get(bob, Purse).gold, tx.exists(old_lamp)) == (bob, 70, False)
        assert (tx.owner(bob), tx.owner(lamp), tx.find_player(ANN)) == (BOB, BOB, None)
        assert tx.within(Position, (0, 0), 9) == [bob, lamp]


@pytest.mark.parametrize(
    ("path", "value", "code"),
    [
        (("format",), 2, "invalid_player_record"),
        (("identity",), "ann", "invalid_identity"),
        (("entities",), [], "invalid_player_record"),
        (("entities", 1, "parent"), "99", "invalid_player_record"),
        (("entities", 1, "parent"), "2", "invalid_blueprint"),
        (("entities", 1, "archetype"), "mod:wand", "unknown_archetype"),
        (("entities", 0, "patch", "changed", "purse", "gold"), "much", "wrong_type"),
        (("dormant", "1", "mana", "left"), "much", "wrong_type"),
        (("dormant", "99"), {}, "invalid_player_record"),
        (("tables",), {}, "invalid_player_record"),
        (("tables", "mana", "columns", 0, "type"), {"list": 3}, "invalid_player_record"),
        (("tables", "mana", "columns", 2, "type"), "entity", "outside_reference"),
    ],
)
def test_a_bad_record_is_refused_and_changes_nothing(records, world, path, value, code):
    holder = record = copy.deepcopy(records["uninstalled"])
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    with world.transaction() as tx, pytest.raises(ws.Error) as refusal:
        tx.import_player(record)
    assert (refusal.value.code, world.tx) == (code, 1)


def test_a_dormant_component_must_have_the_shape_that_the_world_keeps(records, world):
    world.call("world.import_player", record=records["uninstalled"])
    other = copy.deepcopy(records["uninstalled"])
    other["tables"]["mana"]["columns"][0]["type"] = "u8"
    with pytest.raises(ws.ConstraintViolation, match="another table has its name"):
        world.call("world.import_player", record=other, identity=BOB)
