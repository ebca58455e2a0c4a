import pytest

import worldstore as ws
from tests.archetypes.zoo import Health

VARIANTS = 'variants: [(id: "a", when: %s), (id: "b")]'


@pytest.mark.parametrize(
    ("body", "code", "marked", "repair"),
    [
        ('parent: "game:rok"', "missing_parent", "parent", "game:rock"),
        ('parent: "game:boar"', "parent_cycle", "parent", "Remove"),
        ("colour: 1", "unknown_field", "colour", ""),
        ("persistance: Saved", "unknown_field", "persistance", "persistence"),
        ("persistence: Savd", "unknown_member", "Savd", "Saved"),
        ("bounds_radius: -1", "out_of_range", "-1", ""),
        ('tags: "a"', "wrong_type", '"a"', "list"),
        ('components: {"game:helth": ()}', "unknown_component", '"game:helth"', "game:health"),
        ('components: {"health": (), "game:health": ()}', "duplicate_key", '"game:health"', ""),
        ('components: {"health": (curent: 1)}', "unknown_field", "curent", "current"),
        ('components: {"health": (current: "1")}', "wrong_type", '"1"', "whole number"),
        ('components: {"health": (current: 1.5)}', "wrong_type", "1.5", ""),
        ('components: {"health": (current: true)}', "wrong_type", "true", ""),
        ('components: {"health": (current: None)}', "wrong_type", "None", ""),
        ('components: {"health": (current: 2147483648)}', "out_of_range", "2147", ""),
        ('components: {"health": (1, 2, 3)}', "wrong_type", "3", "maximum"),
        ('components: {"health": Model()}', "wrong_type", "Model", ""),
        ('components: {"model": (scale: 1e39)}', "out_of_range", "1e39", ""),
        ('components: {"position": (x: NaN)}', "out_of_range", "NaN", ""),
        ('components: {"brain": (mood: Clam)}', "unknown_member", "Clam", "CALM"),
        ('components: {"brain": (plan: Flea(below: 1))}', "unknown_case", "Flea", "Flee"),
        ('components: {"brain": (plan: Flee())}', "missing_field", '"brain"', ""),
        ('components: {"brain": (route: [(1, 2), (3,)])}', "wrong_type", "(3,)", ""),
        ('components: {"diet": (food: "acron")}', "unknown_key", '"acron"', "acorn"),
        ('components: {"diet": ()}', "missing_field", '"diet"', ""),
        ('components: {"health": (), "ghost": ()}', "forbidden_component", '"ghost"', ""),
        (
            'components: {"ghost": ()}, variants: [(id: "a", patch: {"health": ()})]',
            "forbidden_component",
            '"health"',
            "",
        ),
        ('parent: "game:rock", remove: ["position"]', "required_component", '"position"', "game:brain"),
        ('components: {"health": ()}, remove: ["game:health"]', "removed_and_listed", '"game:health"', ""),
        ('optional: ["lable"]', "unknown_component", '"lable"', "label"),
        ('variants: [(id: "a", when: Chance(0.5))]', "no_fallback", "variants", "fallback"),
        ('variants: [(id: "a"), (id: "b", when: None)]', "two_fallbacks", '(id: "b"', ""),
        ('variants: [(id: "a", when: Chance(1)), (id: "a" )]', "duplicate_variant", '(id: "a" )', ""),
        ('variants: [(id: "a", wen: Chance(1)), (id: "b")]', "unknown_field", "wen", "when"),
        (VARIANTS % "Chance(10)", "out_of_range", "Chance", "0.1"),
        (VARIANTS % "Not(Chanse(1))", "unknown_condition", "Chanse", "Chance"),
        (VARIANTS % "Not(Chance(1), Chance(1))", "wrong_type", "Not", ""),
        (VARIANTS % "Within((1, 2, 3, 4), 1)", "wrong_type", "Within", ""),
        (VARIANTS % "0.5", "wrong_type", "0.5", "Chance"),
        ('children: {"a": (archetype: "game:rok")}', "unknown_archetype", '"game:rok"', "game:rock"),
        ('children: {"a": (archetype: "game:rock#x")}', "unknown_variant", '"game:rock#x"', ""),
        ('children: {"a": (offset: (1, 2))}', "missing_field", '"a"', "archetype"),
        ("tags: [1 2]", "syntax_error", "2", "comma"),
        ("tags: [], tags: [ ]", "duplicate_field", "tags: [ ]", ""),
    ],
)
def test_each_problem_has_its_place_its_line_a_code_and_a_repair(zoo, body, code, marked, repair):
    zoo.define("rock", 'components: {"brain": ()}')
    zoo.define("boar", body)
    zoo.define("piglet", 'parent: "game:boar"')
    (found,) = zoo.problems()
    assert (found.code, found.line, found.column, found.source) == (code, 2, body.index(marked) + 1, body)
    assert found.file.endswith("boar.ron")
    assert found.repair
    assert repair in found.repair


def test_all_problems_come_at_once(zoo):
    zoo.define("a", 'parent: "game:b",\ncomponents: {"health": (current: "x", maximun: 1), "modle": ()}')
    zoo.define("b", 'parent: "game:a"')
    zoo.write("c.ron", '(id: "game:b")')
    zoo.write("d.update.ron", '(id: "game:nobody")')
    zoo.write("e.ron", "(id: ")
    zoo.write("f.ron", '[(id: "plain"), (tags: []), 3]')
    zoo.define("g", 'children: {"self": (archetype: "game:g")}')
    assert [(found.file[-5], found.code) for found in zoo.problems() if not found.file.endswith("update.ron")] == [
        *(("a", code) for code in ("parent_cycle", "wrong_type", "unknown_field", "unknown_component")),
        ("b", "parent_cycle"),
        ("c", "duplicate_id"),
        ("e", "syntax_error"),
        *(("f", code) for code in ("invalid_id", "missing_field", "wrong_type")),
        ("g", "child_cycle"),
    ]
    assert [found.code for found in zoo.problems() if found.file.endswith("update.ron")] == ["unknown_archetype"]


def test_files_are_still_checked_when_a_csv_is_wrong(zoo):
    (zoo.static / "food.csv").write_text("key,energy\nacorn,lots\n")
    zoo.define("boar", 'parent: "game:from-code", components: {"health": (curent: 1)}')
    assert sorted(found.code for found in zoo.problems()) == ["unknown_field", "wrong_type"]


def test_warnings_do_not_stop_a_world(zoo):
    for folder in ("schema", "reducers"):
        (zoo.folder / folder).mkdir()
    (zoo.folder / "schema/parts.py").write_text(
        "import worldstore as ws\nclass Fur(ws.Component):\n    long: bool = True\n"
    )
    zoo.define("boar", 'remove: ["fur"],\nvariants: [(id: "common"), (id: "rare", when: Chance(0.1))]')
    found = [(d.severity, d.code, d.file, d.line) for d in ws.validate(zoo.folder)]
    file = "static_data/archetypes/boar.ron"
    assert found == [("warning", "nothing_to_remove", file, 2), ("warning", "unreachable_variant", file, 3)]
    assert ws.World.memory(zoo.folder).explain("game:boar")["defined_at"]["file"] == file


def test_a_wrong_archetype_in_code_is_reported_at_its_line(zoo):
    wrong = [
        ws.Archetype("game:a", Health(current="x")),
        ws.Archetype("game:b", variants=[ws.Variant("x", when="Chanse(1)"), ws.Variant("y")]),
        ws.Archetype("game:c", parent="game:z"),
    ]
    found = zoo.problems(wrong)
    assert [(d.code, d.line) for d in found] == list(
        zip(["invalid_value", "unknown_condition", "missing_parent"], [a.line for a in wrong], strict=True)
    )


def test_a_composite_has_a_limit(zoo):
    for level in range(6):
        children = ", ".join(f'"c{n}": (archetype: "game:l{level + 1}")' for n in range(6))
        zoo.define(f"l{level}", f"children: {{{children}}}")
    zoo.define("l6")
    assert [(found.code, found.object) for found in zoo.problems()] == [("too_large", "game:l0")]


def test_hidden_files_and_links_that_loop_are_passed_over(zoo):
    zoo.define("boar")
    zoo.write(".boar.ron", "rubbish(")
    zoo.write(".git/x.ron", "rubbish(")
    (zoo.static / "archetypes/again").symlink_to(zoo.static / "archetypes")
    assert zoo.memory().schema()["archetypes"] == ["game:boar"]


def test_the_player_archetype_must_exist(zoo):
    zoo.define("hero")
    zoo.memory(player_archetype="game:hero")
    with pytest.raises(ws.InvalidWorld, match=r"player_archetype.*'game:hero'"):
        zoo.memory(player_archetype="game:herro")
