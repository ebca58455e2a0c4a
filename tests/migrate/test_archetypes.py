"""Entities that follow archetypes, whether they are live, archived or offline while the schema changes."""

from typing import Annotated

import pytest

import worldstore as ws
from tests.migrate.saves import component, query, was

pytestmark = pytest.mark.slow

Place = component("Place", {"spatial": ("x", "z")}, x=(float, 0.0), z=(float, 0.0))
Health = component("Health", hp=(ws.i32, 1))
Friend = component("Friend", other=(Annotated[ws.Entity | None, ws.OnDelete.CLEAR], None))
PLAIN, HURT, BARE = 1, 2, 3


def wolf(*parts):
    return ws.Archetype("game:wolf", *parts)


@pytest.fixture(params=["live", "archived", "offline"])
def pack(request, save):
    """Three wolves. Gives a function that migrates while they are away, and gives their rows once they are back."""
    with save.edit(Place, Health, Friend, wolf(Place(), Health(5))) as tx:
        tx.spawn("game:wolf", at=(40, 0))
        tx.spawn("game:wolf", Health(2), Friend(PLAIN), at=(1, 0))
        tx.remove(tx.spawn("game:wolf", at=(2, 0)), Health)
        if request.param == "archived":
            tx.archive_many([PLAIN, HURT, BARE])
    if request.param == "offline":
        save.rows(Place, Health, Friend)

    def after(classes, archetype, text):
        save.rows(*classes, *([] if request.param == "offline" else [archetype]))
        with save.open(*classes, archetype) as world:
            with world.transaction() as tx:
                tx.revive_many([entity for entity in (PLAIN, HURT, BARE) if tx.is_archived(entity)])
            return query(world, f"{text} order by 1")

    return after


def test_they_follow_through_renames_and_new_fields(pack):
    life = component("Life", {"renamed_from": "Health"}, armor=(int, 0), points=(was(float, "hp"), 1.0))
    spot = component(
        "Spot", {"spatial": ("east", "z"), "renamed_from": "Place"}, z=(float, 0.0), east=(was(float, "x"), 0.0)
    )
    found = pack([life, spot, Friend], wolf(spot(east=9.0), life(3, 6.0)), "from spot left join life using (entity_id)")
    assert [(row[2], *row[4:]) for row in found] == [(40.0, 3, 6.0), (1.0, 0, 2.0), (2.0, None, None)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('m.set("health", "hp", "hp * 10")', [50, 20]),
        ('m.sql("update health set hp = 5")', [5, 5]),
        ('m.sql("update health set hp = hp")', [5, 2]),
        ('m.map_rows("health", lambda row: {"hp": 7 - row["hp"]})', [2, 5]),
    ],
)
def test_what_a_file_wrote_is_not_overwritten(pack, save, line, expected):
    save.write("0001_write", line)
    found = pack([Place, Health, Friend], wolf(Place(), Health(60)), "from health")
    assert found == list(zip((PLAIN, HURT), expected, strict=True))


@pytest.mark.parametrize("pack", ["live", "archived"], indirect=True)
def test_they_follow_later_edits_after_a_retype(pack, save):
    save.write("0001_text", 'm.set("health", "hp", "hp::varchar")')
    health = component("Health", hp=str)
    save.rows(Place, health, Friend, wolf(Place(), health("5")))
    assert pack([Place, health, Friend], wolf(Place(), health("many")), "from health") == [(PLAIN, "many"), (HURT, "2")]


def test_a_file_adds_and_deletes_their_components(pack, save):
    save.write(
        "0001_split",
        """m.insert("scar", "select entity_id, hp as depth from health join entities using (entity_id) "
            "where archetype = 'game:wolf'")""",
        'm.sql("delete from health where hp = 5")',
    )
    scar = component("Scar", depth=int)
    text = "select entity_id, depth, hp from scar left join health using (entity_id)"
    found = pack([Place, Health, Friend, scar], wolf(Place(), Health(5), scar(0)), text)
    assert found == [(PLAIN, 5, None), (HURT, 2, 2), (BARE, 0, None)]


def test_their_components_sleep_and_return(pack, save):
    save.rows(Place)
    text = "select entity_id, hp, other from health left join friend using (entity_id) where entity_id < 3"
    assert pack([Place, Health, Friend], wolf(Place(), Health(5)), text) == [(PLAIN, 5, None), (HURT, 2, PLAIN)]


def test_an_archived_entity_is_found_where_a_file_moved_it(save):
    with save.edit(Place) as tx:
        parent = tx.spawn(Place(1, 1))
        tx.attach(child := tx.spawn(), parent)
        tx.archive(parent)
    save.write("0001_move", 'm.set("spot", "x", "x + 100")')
    spot = component("Spot", {"spatial": ("x", "z"), "renamed_from": "Place"}, x=float, z=float)
    with save.edit(spot, chunk_size=10) as tx:
        assert (tx.load_chunk(spot, (10, 0)), tx.get(parent, spot)) == ([parent, child], spot(101.0, 1.0))


def test_a_migration_after_which_the_world_would_not_open_is_not_kept(save):
    with save.edit(Health, wolf(Health())) as tx:
        tx.spawn_many("game:wolf", 2)
    title = component("Title", text=Annotated[str, ws.Unique])
    with pytest.raises(ws.ConstraintViolation):
        save.rows(title, Health, wolf(Health(), title("alpha")))
    with save.open(Health, wolf(Health())) as world:
        assert (world.tx, world.snapshots.list()) == (2, [])


@pytest.mark.parametrize("away", [False, True])
def test_extras_end_at_the_restart_whatever_becomes_of_their_component(save, away):
    glow = component("Glow", watts=int)
    with save.edit(Health, glow) as tx:
        entity = tx.spawn(None, Health(3), extras=[glow(1)])
        tx.archive_many([entity] if away else [])
    life = component("Life", {"renamed_from": "Health"}, hp=ws.i32)
    with save.edit(life) as tx:
        tx.revive_many([entity] if away else [])
    assert (save.rows(life), save.rows(glow, life)) == ([life(3)], [])
