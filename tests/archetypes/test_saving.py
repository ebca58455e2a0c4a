"""Restarts, changed definitions and offline entities."""

import queue
import shutil

import pytest

import worldstore as ws
from tests.archetypes.zoo import (
    Anim,
    Brain,
    Diet,
    Food,
    Ghost,
    Health,
    Heat,
    Label,
    Links,
    Model,
    Position,
    column,
    spawn,
)
from tests.engine.refusals import refused
from worldstore.engine import following


def boar(zoo, components, more=""):
    zoo.define("boar", f"persistence: Saved, components: {{{components}}}, {more}")


def crash(zoo, world):
    """Leave the data folder as it is on disk now."""
    shutil.copytree(zoo.folder / "data", zoo.folder / "crashed")
    world.close()
    shutil.rmtree(zoo.folder / "data")
    (zoo.folder / "crashed").rename(zoo.folder / "data")


@pytest.fixture(params=["reload", "restart"])
def apply_edit(request, zoo):
    """Both ways in which a world takes up a changed definition."""
    opened = []

    def apply(world):
        if request.param == "reload":
            world.reload()
            return world
        world.close()
        opened.append(zoo.open())
        return opened[-1]

    yield apply
    for world in opened:
        world.close()


@pytest.mark.parametrize("clean", [True, False])
def test_session_entities_go_in_one_logged_transaction_with_their_delete_policies(zoo, clean):
    zoo.define("spark")
    boar(zoo, "")
    world = zoo.open()
    spark = spawn(world, "game:spark")
    kept = [
        spawn(world, "game:boar", Links(friend=spark)),
        spawn(world),
        spawn(world, "game:spark", persistence="Saved"),
    ]
    kept.append(spawn(world, persistence="External"))
    spawn(world, Links(host=spark))
    last, tx = spawn(world, "game:boar", persistence="Session"), world.tx
    world.close() if clean else crash(zoo, world)
    with zoo.open() as world:
        assert column(world, "select entity_id from entities order by 1") == kept
        assert world.get(kept[0], Links).friend is None
        assert [entry["reducer"] for entry in world.log(after=tx)["transactions"]] == ["world.restart"]
        assert spawn(world) > last
    with zoo.open() as world:
        assert world.tx == tx + 2


def test_a_restricting_column_spares_a_session_entity_and_the_world_opens(zoo):
    with zoo.open() as world:
        host = spawn(world, persistence="Session")
        anchor = spawn(world, Links(host=host), persistence="Session")
        holder = spawn(world, Links(anchor=anchor))
        spawn(world, Links(anchor=spawn(world, persistence="Session")), persistence="Session")
    with zoo.open() as world:
        assert column(world, "select entity_id from entities order by 1") == [host, anchor, holder]
        assert "restricting" in world.warnings[0]


def test_extras_are_in_no_record_and_do_not_survive_a_restart(zoo):
    boar(zoo, '"health": (current: 3)')
    with zoo.open() as world:
        entity = spawn(world, "game:boar", extras=[Label("controlled"), Health(9, 9)])
        with world.transaction() as tx:
            assert tx.record(entity)["patch"] == {"changed": {}, "added": {}, "removed": []}
    with zoo.open() as world:
        assert world.entity(entity)["components"] == {"health": {"current": 3, "maximum": 1}}
        world.call("world.patch", entity=entity, patch={"label": {"text": "mine"}})
    with zoo.open() as world:
        assert world.get(entity, Label).text == "mine"


def test_a_record_holds_only_the_difference(zoo):
    boar(zoo, '"position": (), "health": (), "model": (), "anim": ()', 'variants: [(id: "big")]')
    with zoo.memory().transaction() as tx:
        plain = tx.spawn(Health(2, 2))
        entity = tx.spawn("game:boar", ws.patch(Health, current=0), Links(seen=[plain]), at=(1, 2, 3), parent=plain)
        tx.remove(entity, Model)
        record, whole = tx.record(entity), tx.record(plain)
    assert (record["archetype"], record["variant"], record["parent"]) == ("game:boar", "big", str(plain))
    assert record["definition"] == zoo.memory().explain("game:boar#big")["definition"]
    assert {name: list(part) for name, part in record["patch"].items()} == {
        "changed": ["health"],
        "added": ["links"],
        "removed": ["model"],
    }
    assert record["links"] == [{"component": "links", "field": "seen", "target": str(plain)}]
    assert (whole["archetype"], whole["patch"]["added"]) == (None, {"health": {"current": 2, "maximum": 2}})


@pytest.mark.parametrize("lent_rows", [1, 2048])
def test_a_changed_definition_reaches_what_was_not_changed(zoo, apply_edit, monkeypatch, lent_rows):
    monkeypatch.setattr(following, "MIN_LENT_ROWS", lent_rows)
    same = '"sundries": (luck: NaN, def: "%s"), "brain": (route: [(%d, 1)])'
    boar(
        zoo,
        '"position": (), "health": (5, 5), "model": (asset: "old"), "anim": (), ' + same % ("old", 1),
        'tags: ["a"]',
    )
    with zoo.open() as world:
        with world.transaction() as tx:
            plain, hurt, healed, bare = tx.spawn_many("game:boar", 4).tolist()
            bound = tx.spawn("game:boar", at=(0, 0, 0), yaw=0)
            tx.patch(hurt, Health, current=1)
            tx.patch(healed, Health, current=1)
            tx.remove(bare, Health)
            tx.set_tags(bare, ["own"])
        world.call("world.patch", entity=healed, patch={"health": {"current": 5}})
        seed, tx = world.get(bound, Anim).seed, world.tx
        new = '"position": (y: 9, level: 2), "health": (8, 8), "model": (asset: "new", yaw: 1), "anim": (clip: "run"), '
        boar(zoo, new + same % ("new", 2), 'tags: ["b"]')
        world = apply_edit(world)

        assert [entry["reducer"] for entry in world.log(after=tx)["transactions"]] == ["world.reload"]
        assert [world.find(e, Health) for e in (plain, hurt, healed, bare)] == [
            Health(8, 8),
            Health(1, 5),
            Health(8, 8),
            None,
        ]
        assert [world.get(e, Position) for e in (plain, bound)] == [Position(0, 9, 0, 2), Position()]
        assert [world.get(e, Model) for e in (hurt, bound)] == [Model("new", 1), Model("new", 0)]
        assert (world.get(bound, Anim), world.get(plain, Brain).route) == (Anim("run", seed), [(2, 1)])
        assert column(world, "select distinct def_ from sundries") == ["new"]
        assert [world.entity(e)["tags"] for e in (plain, bare)] == [["b"], ["own"]]
        assert len(world.near((0, 9, 0), 1, space=2)["entities"]) == 4


def test_components_come_and_go_with_the_definition(zoo, apply_edit):
    boar(zoo, '"brain": (), "model": ()')
    with zoo.open() as world:
        plain, placed = spawn(world, "game:boar"), spawn(world, "game:boar", at=(1, 2, 3))
        odd = spawn(world, "game:boar", Ghost(), Model("own"), ws.patch(Brain, route=[(1, 1)]))
        boar(zoo, '"health": (4, 4), "anim": ()')
        world = apply_edit(world)
        assert [sorted(world.entity(e)["components"]) for e in (plain, placed, odd)] == [
            ["anim", "health"],
            ["anim", "health", "position"],
            ["anim", "brain", "ghost", "model", "position"],
        ]
        assert world.get(plain, Anim).seed != world.get(placed, Anim).seed


def test_a_changed_persistence_never_takes_away_saved_entities(zoo):
    with zoo.open(ws.Archetype("game:boar", Health())) as world:
        entity = spawn(world, "game:boar")
    zoo.define("boar", 'components: {"health": (current: 2)}')
    zoo.open().close()
    with zoo.open() as world:
        assert world.get(entity, Health).current == 2


def test_an_update_of_an_unlogged_component_survives_a_crash(zoo):
    boar(zoo, '"heat": (1)')
    world = zoo.open()
    entity = spawn(world, "game:boar")
    boar(zoo, '"heat": (2)')
    world.reload()
    crash(zoo, world)
    with zoo.open() as world:
        assert world.get(entity, Heat).degrees == 2


def test_reloading_three_times_equals_one_load(zoo):
    zoo.define("beast", 'components: {"brain": (skills: {"a": ()}, senses: (smell: 1))}')
    zoo.define(
        "boar", 'parent: "game:beast", components: {"brain": (skills: {"b": ()}, senses: (sight: 2)), "health": ()}'
    )
    world = zoo.memory()
    spawn(world, "game:boar")
    before = (world.tx, world.schema(), world.explain("game:beast"), world.explain("game:boar"))
    assert [world.reload() for _ in range(3)] == [False] * 3
    assert (world.tx, world.schema(), world.explain("game:beast"), world.explain("game:boar")) == before
    assert (list(before[2]["components"]), list(before[2]["components"]["brain"]["skills"])) == (
        ["brain", "position"],
        ["a"],
    )


def test_a_component_added_to_the_parent_reaches_new_and_old_children(zoo):
    zoo.define("beast")
    zoo.define("boar", 'parent: "game:beast"')
    world = zoo.memory()
    old = spawn(world, "game:boar")
    zoo.define("beast", 'components: {"health": (6, 6)}')
    assert world.reload()
    assert [world.get(e, Health) for e in (old, spawn(world, "game:boar"))] == [Health(6, 6)] * 2


@pytest.mark.parametrize("gone", ["archetype", "variant"])
def test_an_entity_waits_offline_and_comes_back_whole(zoo, apply_edit, gone):
    parts, variants = '"position": (), "health": (), "anim": (), "model": ()', 'variants: [(id: "big")]'
    boar(zoo, parts, variants)
    with zoo.open() as world:
        friend = spawn(world)
        options = {"at": (1, 2, 3), "owner": "ab" * 32, "parent": friend}
        entity = spawn(world, "game:boar", Health(3, 4), Links(friend=friend, seen=[friend]), **options)
        world.call("world.patch", entity=entity, patch={"model": None})
        fan = spawn(world, Links(friend=entity, host=entity))
        before = world.entity(entity)
        zoo.delete("boar") if gone == "archetype" else boar(zoo, parts, 'variants: [(id: "other")]')
        world = apply_edit(world)

        assert world.sql("select entity_id, archetype, variant from offline_entities").to_pylist() == [
            {"entity_id": entity, "archetype": "game:boar", "variant": "big"}
        ]
        assert (column(world, "select entity_id from entities order by 1"), world.sql("from health").num_rows) == (
            [friend, fan],
            0,
        )
        with refused("offline_entity", match="game:boar"):
            world.entity(entity)
        with refused("unknown_entity"):
            world.as_caller(None).entity(entity)
        world.call("world.patch", entity=fan, patch={"links": {"seen": [entity]}})

        boar(zoo, parts, variants)
        world = apply_edit(world)
        assert {**world.entity(entity), "tx": 0} == {**before, "tx": 0}
        assert (world.get(fan, Links).friend, world.sql("from offline_entities").num_rows) == (entity, 0)


def test_references_are_settled_on_return(zoo):
    boar(zoo, '"health": ()')
    world = zoo.memory()
    gone = spawn(world)
    cleared, cascaded = spawn(world, "game:boar", Links(friend=gone)), spawn(world, "game:boar", Links(host=gone))
    spawn(world, "game:boar", parent=cascaded)
    clashing = spawn(world, "game:boar", Label("taken"))
    zoo.delete("boar")
    world.reload()
    world.call("world.despawn", entity=gone)
    thief = spawn(world, Label("taken"))
    boar(zoo, '"health": (7, 7)')
    world.reload()
    assert column(world, "select entity_id from entities order by 1") == [cleared, thief]
    assert (world.get(cleared, Links).friend, world.get(cleared, Health)) == (None, Health(7, 7))
    assert "unique" in column(world, f"select reason from offline_entities where entity_id = {clashing}")[0]
    world.call("world.despawn", entity=thief)
    world.reload()
    assert world.get(clashing, Label).text == "taken"


def test_an_offline_session_entity_goes_at_the_restart(zoo):
    zoo.define("spark")
    with zoo.open() as world:
        fan = spawn(world, Links(friend=spawn(world, "game:spark")))
        zoo.delete("spark")
        world.reload()
    with zoo.open() as world:
        assert (world.sql("from offline_entities").num_rows, world.get(fan, Links).friend) == (0, None)


def test_a_reload_swaps_static_data_everywhere_or_nowhere(zoo):
    @ws.reducer
    def energy(tx, food: ws.Ref[Food]) -> int:
        return tx.table(Food).get(food).energy

    world = zoo.memory(energy)
    spawn(world, Diet("acorn"))
    (zoo.static / "food.csv").write_text("key,energy\nacorn,2\nberry,3\n")
    tx = world.tx
    assert world.reload()
    assert (world.tx, world.call(energy, food="berry"), column(world, "select sum(energy) from food")) == (
        tx + 1,
        3,
        [5],
    )
    spawn(world, Diet("berry"))

    before = world.schema()["data_hash"]
    (zoo.static / "food.csv").write_text("key,energy\nacorn,50\nnut,1\n")
    with pytest.raises(ws.InvalidWorld, match="'berry'"):
        world.reload()
    assert (
        world.schema()["data_hash"],
        world.call(energy, food="berry"),
        column(world, "select sum(energy) from food"),
    ) == (before, 3, [5])
    with refused("unknown_key"):
        spawn(world, Diet("nut"))


def test_an_update_that_breaks_a_constraint_changes_nothing(zoo):
    boar(zoo, '"label": ()')
    world = zoo.memory()
    world.call("world.spawn", archetype="game:boar", count=2)
    boar(zoo, '"label": (text: "same")')
    with refused("unique_violation"):
        world.reload()
    assert world.get(spawn(world, "game:boar"), Label).text is None


def test_watching_reloads_and_keeps_the_last_good_version(zoo):
    boar(zoo, '"health": (1, 1)')
    reports = queue.Queue()
    with zoo.memory() as world:
        entity = spawn(world, "game:boar")
        world.watch(reports.put)
        boar(zoo, '"health": (2, 2)')
        assert (reports.get(timeout=20), world.get(entity, Health).current) == (None, 2)

        boar(zoo, '"health": (curent: 3)')
        assert "curent" in str(reports.get(timeout=20))
        assert world.get(spawn(world, "game:boar"), Health).current == 2

        shutil.copytree(zoo.static, zoo.folder / "fresh")
        shutil.rmtree(zoo.static)
        (zoo.folder / "fresh").rename(zoo.static)
        boar(zoo, '"health": (4, 4)')
        while reports.get(timeout=20) is not None:
            pass
        assert world.get(entity, Health).current == 4
