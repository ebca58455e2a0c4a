import itertools
import math
from datetime import UTC, datetime, timedelta

import pytest

import worldstore as ws
from tests.archetypes.zoo import Brain, Flee, Health, Model, Mood, Position, Senses, Sundries, Zoo, spawn

BEAST = """
abstract: true, copyable: true, persistence: Saved, tags: ["beast", "wild"], spatial_layers: ["creature"],
bounds_radius: 0.7, optional: ["game:label"],
components: {
    "game:health": (current: 5, maximum: 5),
    "game:brain": (senses: (smell: 3), skills: {"hunt": (sight: 1, smell: 2), "hide": ()}, route: [(1, 1), (2, 2)],
                   plan: Flee(below: 2, speed: 3)),
},
"""


def child_brain(zoo, value):
    zoo.define("beast", BEAST)
    zoo.define("boar", f'parent: "game:beast", components: {{"game:brain": {value}}}')
    world = zoo.memory()
    return world.get(spawn(world, "game:boar"), Brain)


def test_records_merge_by_field_and_maps_by_key_while_lists_and_scalars_replace(zoo):
    brain = child_brain(
        zoo, '(mood: VeryAngry, senses: (sight: 7), skills: {"hunt": (smell: 9), "dig": ()}, route: [(3, 3)])'
    )
    skills = {"hunt": Senses(1, 9), "hide": Senses(), "dig": Senses()}
    assert brain == Brain(Mood.VERY_ANGRY, Senses(7, 3), Flee(2, 3.0), skills, [(3, 3)])


@pytest.mark.parametrize(
    ("value", "field", "expected"),
    [
        ("()", "senses", Senses(20, 3)),
        ("Replace(())", "senses", Senses(20, 0)),
        ("Replace((mood: Calm))", "plan", None),
        ("Replace(mood: Calm)", "route", []),
        ("(senses: Replace((smell: 1)))", "senses", Senses(10, 1)),
        ('(skills: Replace({"dig": ()}))', "skills", {"dig": Senses()}),
        ("(plan: Flee(below: 4))", "plan", Flee(4, 3.0)),
        ("(plan: Some(Flee((below: 4))))", "plan", Flee(4, 3.0)),
        ("(plan: Replace(Flee(4)))", "plan", Flee(4, 1.0)),
        ("(plan: None)", "plan", None),
        ("Brain(senses: Senses(1, 2))", "senses", Senses(1, 2)),
    ],
)
def test_value_forms(zoo, value, field, expected):
    assert getattr(child_brain(zoo, value), field) == expected


def test_another_case_of_a_union_replaces(zoo):
    assert type(child_brain(zoo, "(plan: Fight)").plan).__name__ == "Fight"


def test_times_bytes_and_keyword_fields(zoo):
    values = '(born: "2024-01-31T18:30:00Z", nap: "PT90S", mark: b"\\x00", luck: -inf, def: \'x\')'
    zoo.define("imp", f'components: {{"sundries": {values}}}')
    world = zoo.memory()
    born = datetime(2024, 1, 31, 18, 30, tzinfo=UTC)
    assert world.get(spawn(world, "game:imp"), Sundries) == Sundries(born, timedelta(seconds=90), b"\0", -math.inf, "x")


def test_what_is_inherited_and_what_is_not(zoo):
    zoo.define("beast", BEAST + 'variants: [(id: "big", when: Chance(0.5)), (id: "small")]')
    zoo.define("boar", 'parent: Some("game:beast"), tags: ["pig"], optional: ["game:diet"], remove: ["game:health"]')
    zoo.define("hog", 'parent: "game:boar", components: {"health": ()}, variants: [(id: "only")]')
    world = zoo.memory()
    boar, hog = world.explain("game:boar"), world.explain("game:hog")
    inherited = {"copyable": True, "persistence": "Saved", "spatial_layers": ["creature"], "bounds_radius": 0.7}
    assert boar.items() >= {**inherited, "abstract": False, "tags": ["pig"], "optional": ["diet", "label"]}.items()
    assert (list(boar["components"]), [v["id"] for v in boar["variants"]]) == (["brain", "position"], ["big", "small"])
    assert (hog["components"]["health"], [v["id"] for v in hog["variants"]]) == ({"current": 1, "maximum": 1}, ["only"])
    with pytest.raises(ws.InvalidArguments, match="abstract"):
        spawn(world, "game:beast")
    assert world.schema()["archetypes"] == ["game:boar", "game:hog"]


def test_defaults(zoo):
    zoo.define("rock")
    shown = zoo.memory(ws.Archetype("game:stone")).explain
    expected = {
        "parent": None,
        "abstract": False,
        "copyable": False,
        "bounds_radius": 0.5,
        "tags": [],
        "components": {},
    }
    assert shown("game:rock").items() >= {**expected, "persistence": "Session", "spatial_layers": []}.items()
    assert shown("game:stone")["persistence"] == "Saved"


def test_a_file_inherits_saved_from_an_ancestor_in_code(zoo):
    zoo.define("boar", 'parent: "game:beast"')
    zoo.define("piglet", 'parent: "game:boar"')
    zoo.define("phantom", 'parent: "game:boar", persistence: Session')
    shown = zoo.memory(ws.Archetype("game:beast")).explain
    assert [shown(f"game:{name}")["persistence"] for name in ("boar", "piglet", "phantom")] == [
        "Saved",
        "Saved",
        "Session",
    ]


def test_a_requirement_goes_with_what_required_it(zoo):
    zoo.define("beast", BEAST)
    zoo.define("meat", 'parent: "game:beast", remove: ["game:brain"]')
    assert list(zoo.components("meat")) == ["health"]


def test_an_inherited_variant_does_not_bring_back_a_removed_component(zoo):
    zoo.define("beast", BEAST + 'variants: [(id: "big", patch: {"game:health": (maximum: 9)})]')
    zoo.define("spirit", 'parent: "game:beast", remove: ["game:health"], components: {"game:ghost": ()}')
    assert list(zoo.memory().explain("game:spirit#big")["components"]) == ["brain", "ghost", "position"]


def test_updates_then_finals_merge_in_path_order(zoo):
    def layer(name, fields):
        zoo.write(name, f'(id: "game:boar", components: {{"game:brain": ({fields})}})')

    layer("a/first.final.ron", "route: [(9, 9)]")
    layer("b/b.update.ron", "route: [(2, 2)], senses: (sight: 2)")
    layer("a/z.update.ron", "route: [(1, 1)], senses: (sight: 1, smell: 1)")
    layer("z/boar.ron", "mood: VeryAngry, senses: (smell: 7)")
    brain = zoo.components("boar")["brain"]
    assert (brain["mood"], brain["senses"], brain["route"]) == ("VERY_ANGRY", {"sight": 2, "smell": 1}, [[9, 9]])


@pytest.mark.parametrize("names", list(itertools.permutations("abcd"))[::5])
def test_an_update_of_the_parent_gives_all_of_the_new_chain_in_any_order_of_files(zoo, names):
    texts = [
        '(id: "game:boar", parent: "game:old", components: {"health": (current: 2)})',
        '[(id: "game:old", components: {"anim": ()}), (id: "game:piglet", parent: "game:boar")]',
        '(id: "game:new", parent: "game:root", components: {"model": (asset: "new")})',
        '(id: "game:root", tags: ["root"], components: {"health": (maximum: 8)})',
    ]
    for name, text in zip(names, texts, strict=True):
        zoo.write(f"{name}.ron", text)
    zoo.write("b2.update.ron", '(id: "game:boar", parent: "game:new")')
    piglet = zoo.memory().explain("game:piglet")
    assert piglet["tags"] == ["root"]
    assert piglet["components"] == {
        "health": {"current": 2, "maximum": 8},
        "model": {"asset": "new", "yaw": 0.0, "scale": 1.0},
    }


def test_a_file_supersedes_code_and_an_update_merges_over_it(zoo):
    code = [ws.Archetype(f"game:{name}", Health(3, 3), Model("code")) for name in ("boar", "wolf")]
    zoo.define("boar", 'components: {"health": (current: 4)}')
    zoo.define("wolf", 'components: {"health": (current: 4)}, remove: ["model"]', ".update.ron")
    assert zoo.components("boar", code) == {"health": {"current": 4, "maximum": 1}}
    assert zoo.components("wolf", code) == {"health": {"current": 4, "maximum": 3}}


def test_code_has_parents_variants_and_children_too(zoo):
    zoo.define("beast", BEAST)
    variants = [ws.Variant("big", ws.patch(Health, maximum=9), when="Above(5)"), ws.Variant("small")]
    boar = ws.Archetype("game:boar", ws.patch(Health, current=2), parent="game:beast", variants=variants)
    world = zoo.memory(
        boar, ws.Archetype("game:sty", Position(), children={"pig": ws.Child("game:boar", offset=(0, 6, 0))})
    )
    with world.transaction() as tx:
        assert tx.get(tx.child(tx.spawn("game:sty"), "pig"), Health) == Health(2, 9)


def test_a_long_chain_resolves(zoo):
    links = [f'(id: "game:a{n}", parent: "game:a{n - 1}")' for n in range(3000, 0, -1)]
    zoo.write("all.ron", f'[{", ".join(links)}, (id: "game:a0", components: {{"health": (current: 7)}})]')
    assert zoo.components("a3000")["health"]["current"] == 7


def test_the_data_hash_follows_meaning_and_not_spelling(tmp_path):
    def data_hash(body, food=None):
        zoo = Zoo(tmp_path / str(len(list(tmp_path.iterdir()))))
        zoo.define("boar", body)
        zoo.define("egg")
        if food:
            (zoo.static / "food.csv").write_text(food)
        return zoo.memory().schema()["data_hash"]

    plain = 'components: {"game:health": (current: 2), "model": ()}'
    assert data_hash(plain) == data_hash('/* the same */ components: {"model": (scale: 1), "health": Health(2, 1)}')
    extras = ["copyable: true", "abstract: true", "persistence: Saved", 'tags: ["a"]', 'optional: ["anim"]']
    extras += [f'variants: [(id: "a", when: Chance({p})), (id: "b")]' for p in (0.1, 0.2)]
    extras += [f'children: {{"a": (archetype: "game:egg", patch: {{"health": (current: {n})}})}}' for n in (1, 2)]
    hashes = [
        data_hash(plain),
        data_hash(plain, "key,energy\nacorn,2\n"),
        *(data_hash(f"{plain}, {e}") for e in extras),
    ]
    assert len(set(hashes)) == len(hashes)


def test_explain_gives_the_file_and_line_of_every_value(zoo):
    zoo.define("beast", 'components: {"brain": (\nsenses: (smell: 3))}')
    zoo.define(
        "boar", 'parent: "game:beast",\ntags: ["pig"],\nvariants: [(id: "mad", patch: {"brain": (mood: VeryAngry)})]'
    )
    shown = zoo.memory().explain("game:boar#mad")

    def place(origin):
        return origin["file"].rpartition("/")[2], origin["line"], origin.get("default", False)

    origins = shown["origins"]["brain"]
    assert place(origins["senses.smell"]) == ("beast.ron", 3, False)
    assert place(origins["mood"]) == ("boar.ron", 4, False)
    assert place(origins["senses.sight"])[::2] == place(shown["origins"]["position"]["x"])[::2] == ("zoo.py", True)
    assert place(shown["setting_origins"]["tags"]) == ("boar.ron", 3, False)
