import json

import pytest
from playwright.sync_api import expect

from tests.console.hostile import HOSTILE_TEXT
from tests.server.process import Server

pytestmark = pytest.mark.slow

SCHEMA = """import worldstore as ws
class Bite(ws.Record):
    depth: int = 1
    venom: int = 0
class Body(ws.Component, public=True):
    health: int = 1
    legs: int = 4
    motto: str = ""
    bite: Bite = Bite()
class Secret(ws.Component):
    word: str = ""
"""
BEASTS = f"""[
(id: "game:beast", abstract: true, components: {{"body": (health: 5, bite: (depth: 2))}}),
(id: "game:wolf", parent: "game:beast",
  components: {{"body": (motto: {json.dumps(HOSTILE_TEXT, ensure_ascii=False)}, bite: (venom: 3))}},
  variants: [(id: "alpha", when: Chance(0.1), patch: {{"body": (health: 9)}}), (id: "grey")]),
(id: "game:lair", components: {{"secret": ()}}, children: {{"guard": (archetype: "game:wolf#alpha")}}),
]"""


@pytest.fixture(scope="module")
def den(tmp_path_factory):
    folder = tmp_path_factory.mktemp("den")
    files = {"schema/body.py": SCHEMA, "reducers/__init__.py": "", "static_data/archetypes/beasts.ron": BEASTS}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text, encoding="utf-8")
    with Server(folder, source="folder") as server:
        yield server


def row(page, field):
    return page.get_by_role("region", name="body").get_by_role("row").filter(has_text=field).get_by_role("cell")


def test_each_value_has_its_origin(visit, den):
    page = visit(den, "#/archetypes?id=game:wolf")
    expect(row(page, "health")).to_have_text(["health", "5", "game:beast", "beasts.ron:2"])
    expect(row(page, "legs")).to_have_text(["legs", "4", "Default", "schema/body.py:7"])
    expect(row(page, "motto")).to_have_text(["motto", HOSTILE_TEXT, "This archetype", "beasts.ron:4"])
    expect(row(page, "bite.depth")).to_have_text(["bite.depth", "2", "game:beast", "beasts.ron:2"])
    expect(row(page, "bite.venom")).to_have_text(["bite.venom", "3", "This archetype", "beasts.ron:4"])
    expect(page.locator("main img")).to_have_count(0)
    page.get_by_role("link", name="alpha").click()
    expect(row(page, "health")).to_have_text(["health", "9", "#alpha", "beasts.ron:5"])


def test_the_tree_works_by_keyboard(visit, den):
    page = visit(den, "#/archetypes")
    items = page.get_by_role("treeitem")
    expect(items).to_contain_text(["game:beast", "game:wolf", "game:lair"])
    page.get_by_role("searchbox").press("Tab")
    page.keyboard.press("ArrowLeft")
    expect(items).to_have_count(2)
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="game:wolf")).to_be_visible()
    for key in ("End", "Enter"):
        page.keyboard.press(key)
    page.get_by_role("link", name="game:wolf#alpha").press("Enter")
    expect(page.get_by_role("treeitem", selected=True)).to_have_text("game:wolf")
    page.get_by_role("searchbox").fill("WOL")
    expect(items).to_have_count(2)


def test_an_unknown_archetype_is_an_error_with_a_hint(visit, den):
    expect(visit(den, "#/archetypes?id=game:wolff").locator("main .error")).to_contain_text("Did you mean 'game:wolf'?")


def test_the_public_gets_only_public_names(visit, den):
    page = visit(den, "#/archetypes?id=game:wolf", admin=False)
    expect(page.get_by_role("treeitem")).to_have_text(["game:wolf"])
    expect(page.get_by_text("need the admin's token")).to_be_visible()
