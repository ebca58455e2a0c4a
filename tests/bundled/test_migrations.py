"""The bundled world's own migration."""

import re
import shutil

import worldstore as ws
from worldstore.templates import Template, create_world


def test_those_who_died_before_there_was_a_death_toll_are_counted(tmp_path):
    old, new, data = tmp_path / "old", tmp_path / "new", tmp_path / "data"
    for folder in (old, new):
        create_world(folder, Template.realm)
    shutil.rmtree(old / "migrations")
    for file, start in (("schema/creatures.py", "class DeathToll"), ("reducers/combat.py", r"@ws\.on_event\(Died\)")):
        text = re.sub(rf"{start}.*?\n\n\n", "", (old / file).read_text(), flags=re.DOTALL)
        (old / file).write_text(text.replace("DeathToll, ", ""))

    def strike(world, monster, amount):
        world.call("damage", target=world.call("spawn", monster=monster), amount=amount)

    with ws.World.open(old, data) as world:
        for monster, amount in (("goblin", 99), ("goblin", 99), ("wolf", 99), ("wolf", 1)):
            strike(world, monster, amount)
    with ws.World.open(new, data) as world:
        strike(world, "goblin", 99)
        strike(world, "ogre", 99)
        tolls = world.sql("from death_toll").to_pylist()
    assert {toll["monster"]: toll["deaths"] for toll in tolls} == {"goblin": 3, "wolf": 1, "ogre": 1}
