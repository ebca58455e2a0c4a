import math

import pytest

import worldstore as ws
from tests.placements.armoury import UPRIGHT, Look, Position, about_y, near, refused


@pytest.fixture
def armed(stage):
    """A knight whose hand is at (11, 1, -2), turned by 90°, so that the sword's root is at (10, 1, -2)."""
    knight, sword = stage.spawn("game:knight", (10, 0, 0), space=3, clip="swing"), stage.spawn("game:sword", yaw=1)
    stage.set_loop(knight, False)
    stage.attach(sword, knight, "hand_r")
    stage.clock.advance(2)
    return knight, sword


def row(stage, entity):
    placed = stage.do(lambda tx: tx.get(entity, ws.ModelPlacement))
    return placed.x, placed.y, placed.z, placed.space


def test_the_grip_lands_on_the_socket_and_follows_it(stage, armed):
    knight, sword = armed
    held = stage.transform(sword)
    assert (held.position, held.rotation, held.space) == (near(10, 1, -2), near(*about_y(90)), 3)
    assert stage.socket(sword, "grip").position == near(11, 1, -2)
    assert stage.socket(sword, "point").position == near(8, 1, -2)
    stage.seek(knight, 0)
    stage.do(lambda tx: tx.patch(knight, ws.ModelPlacement, y=5))
    assert stage.socket(sword, "point").position == near(13, 6, -3)
    assert stage.held_by(knight) == [sword]


def test_an_item_keeps_its_size_and_may_be_held_by_any_node(stage):
    giant, sword = stage.spawn("game:knight", scale=10), stage.spawn("game:sword", scale=2)
    stage.attach(sword, giant, "hand_r", "pommel")
    pommel = stage.socket(sword, "pommel")
    assert (pommel.position, pommel.rotation) == (near(30, 10, 0), near(*UPRIGHT))
    assert stage.socket(sword, "point").position == near(38, 10, 0)
    assert stage.transform(sword).scale == near(2, 2, 2)


def test_an_item_plays_its_own_clip_and_holds_others(stage):
    first, second, sword = stage.spawn("game:knight"), stage.spawn("game:knight", clip="Hop"), stage.spawn("game:sword")
    stage.attach(sword, second, "hand_r")
    stage.attach(second, first, "hand_r")
    stage.clock.advance(0.5)
    assert stage.socket(sword, "grip").position == near(6, 6, 0)
    stage.do(lambda tx: tx.despawn(first))
    assert (stage.socket(sword, "grip").position, stage.held_by(second)) == (near(6, 6, 0), [sword])


@pytest.mark.parametrize("how", ["detach", "despawn", "many", "cascade", "archived"])
def test_an_item_that_is_let_go_stays_where_it_was(stage, armed, how):
    knight, sword = armed
    with stage.world.transaction() as tx:
        if how == "detach":
            assert (tx.models.detach(sword), tx.models.detach(sword)) == (True, False)
        elif how == "many":
            tx.despawn_many([knight, *tx.spawn_many(None, 500)])
        elif how == "cascade":
            tx.attach(knight, lord := tx.spawn())
            tx.despawn(lord)
        else:
            if how == "archived":
                tx.archive(knight)
            tx.despawn(knight)
    assert not stage.do(lambda tx: tx.has(sword, ws.ModelAttachment))
    assert (row(stage, sword), stage.socket(sword, "point").position) == (near(10, 1, -2, 3), near(8, 1, -2))


def test_an_item_with_components_of_its_own_is_put_down_in_those(stage, armed):
    knight, _ = armed
    loot = stage.do(lambda tx: tx.spawn(Look("game:sword"), at=(0, 0)))
    stage.attach(loot, knight, "hand_r")
    stage.do(lambda tx: tx.patch(knight, ws.ModelPlacement, x=20))
    stage.detach(loot)
    at, look = stage.do(lambda tx: (tx.get(loot, Position), tx.get(loot, Look)))
    assert (at.x, at.z, at.level, look.yaw) == near(20, -2, 3, math.pi / 2)


def test_a_place_that_no_row_can_hold_does_not_stop_a_despawn(stage, armed):
    knight, sword = armed
    stage.do(lambda tx: tx.patch(knight, ws.ModelPlacement, scale=1e30))
    stage.do(lambda tx: tx.despawn(knight))
    assert stage.transform(sword).position == near(13, 1, -1)


def test_an_item_waits_for_an_archived_holder(stage, armed):
    knight, sword = armed
    stage.do(lambda tx: tx.archive(knight))
    status = stage.status(sword)
    assert (status.transform.position, status.problems) == (near(10, 1, -2), ["Its holder is archived or offline."])
    refused("absent_holder", stage.attach, stage.spawn("game:sword"), sword, "point")
    stage.do(lambda tx: tx.revive(knight))
    stage.seek(knight, 0)
    assert stage.transform(sword).position == near(13, 1, -1)


def test_an_archived_item_returns_to_its_holder_or_to_none(stage, armed):
    knight, sword = armed
    stage.do(lambda tx: tx.archive_many([knight, sword]))
    stage.do(lambda tx: tx.revive_many([knight, sword]))
    assert stage.transform(sword).position == near(10, 1, -2)
    stage.do(lambda tx: (tx.archive(sword), tx.patch(knight, ws.ModelPlacement, x=0), tx.despawn(knight)))
    stage.do(lambda tx: tx.revive(sword))
    assert (stage.status(sword).attachment, stage.transform(sword).position) == (None, near(10, 1, -2))


def test_cycles_are_refused_however_they_are_written(stage, armed):
    knight, sword = armed
    refused("attachment_cycle", stage.attach, knight, knight, "hand_r")
    assert "1 held by 2 held by 1" in refused("attachment_cycle", stage.attach, knight, sword, "point")
    patch = {"model_attachment": {"holder": sword, "socket": "point"}}
    refused("attachment_cycle", stage.world.call, "world.patch", entity=knight, patch=patch)
    refused("attachment_cycle", stage.do, lambda tx: tx.spawn_many(None, 500, ws.ModelAttachment(300, "point")))
    refused("unknown_socket", stage.attach, sword, knight, "foot")
    refused("unknown_socket", stage.attach, sword, knight, "hand_r", "hilt")
    assert (stage.held_by(knight), stage.held_by(sword)) == ([sword], [])


def test_a_chain_has_a_limit_at_both_ends(stage):
    with stage.world.transaction() as tx:
        spare, *swords = [tx.models.spawn("game:sword") for _ in range(34)]
        for at in range(32):
            tx.set(swords[at + 1], ws.ModelAttachment(swords[at], "point"))
    assert stage.transform(swords[-1]).position == near(0, 0, -96)
    refused("attachment_too_deep", stage.attach, spare, swords[-1], "point")
    refused("attachment_too_deep", stage.attach, swords[0], spare, "point")


def test_a_pasted_pair_holds_together(stage, armed):
    knight, sword = armed
    new = stage.do(lambda tx: tx.paste(tx.copy(armed), offset=(5, 0, 0)))
    assert (stage.held_by(new[knight]), stage.transform(new[sword]).position) == ([new[sword]], near(15, 1, -2))
