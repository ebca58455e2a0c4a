"""Placements through restarts, restores and reloads, and worlds that have no models."""

import math
import shutil

import pytest

import worldstore as ws
from tests.models.glb_builder import Glb, write_model
from tests.placements.armoury import KNIGHT_RECIPE, Position, Stage, module, near, refused, write_armoury
from tests.placements.armoury import knight as knight_glb


@pytest.fixture
def saved(tmp_path):
    clock = ws.ManualClock()
    with ws.World.open(module(write_armoury(tmp_path / "static")), data=tmp_path / "data", clock=clock) as world:
        stage = Stage(world, clock)
        knight, sword = stage.spawn("game:knight", (10, 0, 0), clip="Hop"), stage.spawn("game:sword")
        stage.attach(sword, knight, "hand_r")
        yield stage, knight, sword


def reopened(stage, tmp_path):
    stage.world.close()
    stage.world = ws.World.open(
        ws.Module(Position, static_data=tmp_path / "static"), data=tmp_path / "data", clock=stage.clock
    )
    return stage.world


def test_playback_goes_on_through_a_restart(saved, tmp_path):
    stage, _, sword = saved
    stage.clock.advance(1000.5)
    with reopened(stage, tmp_path):
        assert stage.transform(sword).position == near(13, 5, -1)


def test_restoring(saved):
    stage, knight, sword = saved
    held = stage.world.tx
    stage.detach(sword)
    stage.attach(knight, sword, "point")
    refused("attachment_cycle", stage.world.restore_entity, sword, held)
    stage.do(lambda tx: tx.despawn(knight))
    stage.world.restore_entity(sword, held)
    assert stage.status(sword).attachment is None
    stage.world.restore(to=held)
    stage.clock.advance(0.5)
    assert stage.transform(sword).position == near(13, 5, -1)


def test_a_reloaded_model_moves_what_it_holds(saved, tmp_path):
    stage, knight, sword = saved
    stage.set_state(knight, "idle")
    recipe = KNIGHT_RECIPE.replace('(node: "hand")', '(node: "shoulder")').replace('clip: "idle"', 'clip: "Hop"')
    write_model(tmp_path / "static", "game:knight", knight_glb(), recipe)
    assert stage.world.reload()
    assert (stage.playing(knight), stage.transform(sword).position) == (("idle", "Hop", 0), near(11, 2, -1))
    write_model(tmp_path / "static", "game:knight", Glb().node("root", translation=[0, 7, 0]), "()")
    assert stage.world.reload()
    assert stage.status(knight).problems == ["The model has no clip 'Idle'.", "The model has no state 'idle'."]
    assert stage.status(sword).problems == ["Its holder has no socket 'hand_r'."]
    assert (stage.socket(knight, "root").position, stage.transform(sword).position) == (near(10, 7, 0), near(10, 0, -1))


def test_a_placement_outlives_its_models_file(saved, tmp_path):
    stage, knight, sword = saved
    for path in (tmp_path / "static/assets/game/models").glob("knight.*"):
        path.unlink()
    with reopened(stage, tmp_path) as world:
        assert stage.status(knight).problems == ["There is no model 'game:knight'."]
        refused("unknown_model", stage.pause, knight)
        assert world.call("world.model_clear", model="game:knight") == 1
        refused("unknown_model", world.call, "world.model_clear", model="game:knight")
        assert stage.transform(sword).position == near(10, 0, -1)


def test_placements_sleep_while_a_world_has_no_assets(saved, tmp_path):
    stage, _, sword = saved
    shutil.rmtree(tmp_path / "static/assets")
    with reopened(stage, tmp_path) as world:
        assert "model_placement" in refused("unknown_table", world.sql, "from model_placement")
        refused("unknown_reducer", world.call, "world.model_list")
        refused("no_models", stage.do, lambda tx: tx.models)
    write_armoury(tmp_path / "static")
    with reopened(stage, tmp_path):
        assert stage.transform(sword).position == near(13, 2, -1)


def test_an_archetype_is_placed_and_its_model_is_checked(tmp_path):
    (write_armoury(tmp_path) / "archetypes").mkdir()
    file, text = tmp_path / "archetypes/statue.ron", '(\n id: "game:statue",\n components: {\n %s },\n)'
    file.write_text(text % '"worldstore:model-placement": (model: "game:knight")')
    with ws.World.memory(module(tmp_path)) as world, world.transaction() as tx:
        statue = tx.spawn("game:statue", at=(1, 2, 3), scale=2, yaw=math.pi / 2)
        assert tx.models.socket(statue, "hand_r").position == near(1, 4, -3)
    file.write_text(file.read_text().replace("knight", "night"))
    with pytest.raises(ws.InvalidWorld) as caught:
        ws.World.memory(module(tmp_path))
    assert [(each.line, "game:night" in each.message) for each in caught.value.diagnostics] == [(4, True)]


def test_the_worlds_own_spatial_component_stays_the_default(stage):
    stage.spawn("game:sword")
    with stage.world.transaction() as tx:
        rock, placed = tx.spawn(at=(1, 2)), tx.spawn(ws.ModelPlacement("game:sword"), at=(1, 2, 3))
        assert (tx.get(rock, Position).z, tx.has(placed, Position)) == (2, False)
        assert tx.within(ws.ModelPlacement, (1, 2, 3), 1) == [placed]
    assert [int(each["entity_id"]) for each in stage.world.near((1, 2), 50)["entities"]] == [rock]
