import re

import pytest
from playwright.sync_api import expect

from tests.console.hostile import HOSTILE_TEXT
from tests.console.meadow import EWE, LAMB, SPY, WOLF, call, serve_meadow

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def meadow(tmp_path_factory):
    """Not the shared one, since these tests change space 0."""
    with serve_meadow(tmp_path_factory.mktemp("meadow")) as server:
        yield server


@pytest.fixture
def sheep(meadow):
    return call(meadow, "world.spawn", archetype="game:sheep")[0]


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).press("Enter")


def components(server, id):
    return server.admin.get(f"/v1/entities/{id}").json()["components"]


def test_values_update_live_as_text_with_what_differs_from_the_archetype(visit, meadow, sheep):
    page = visit(meadow, f"#/map?entity={sheep}")
    expect(page.get_by_text("0 differences from its archetype")).to_be_visible()
    call(meadow, "world.patch", entity=sheep, patch={"body": {"health": 3, "name": HOSTILE_TEXT}, "hunt": {}})
    expect(page.locator(".differs .value")).to_have_text(["3", HOSTILE_TEXT])
    expect(page.locator(".usual")).to_have_text(["archetype: 10", 'archetype: ""'])
    expect(region(page, "hunt")).to_contain_text("Added")
    expect(page.locator("main img")).to_have_count(0)
    call(meadow, "world.patch", entity=sheep, patch={"body": None})
    expect(page.locator(".component").last).to_have_text("bodyRemoved")
    call(meadow, "world.despawn", entity=sheep)
    expect(page.get_by_text("It is gone")).to_be_visible()


@pytest.mark.parametrize("admin", [True, False])
def test_links_go_both_ways_at_any_depth_and_obey_visibility(visit, meadow, admin):
    page = visit(meadow, f"#/map?entity={EWE}", admin=admin)
    page.get_by_role("tab", name="Components").press("ArrowRight")
    hunts = [f"hunt.{field}#{WOLF}" for field in ("prey", "trails", "last")]
    private = [f"Children#{LAMB}", f"secret.about#{SPY}"] if admin else []
    links = region(page, "Pointed to by").locator(".links")
    expect(links).to_have_count(4 + len(private))
    assert sorted(links.all_text_contents()) == sorted([*hunts, f"grudge.target#{WOLF}", *private])
    links.get_by_role("link", name=WOLF).first.click()
    expect(region(page, "Points to").locator(".links")).to_have_text([each.replace(WOLF, EWE) for each in hunts])


def test_history_has_events_for_all_and_changes_for_the_admin(visit, meadow, sheep):
    call(meadow, "bite", victim=EWE, cry=sheep)
    call(meadow, "bite", victim=sheep, cry=HOSTILE_TEXT)
    public, admin = (visit(meadow, f"#/map?entity={sheep}", admin=admin) for admin in (False, True))
    for page in (public, admin):
        page.get_by_role("tab", name="History").click()
    bitten = re.compile(f"^bitten.*cry {re.escape(HOSTILE_TEXT)}$")
    expect(public.locator(".history li")).to_have_text([bitten])
    older = [bitten, re.compile("^bite.*bodyhealth 10 → 9$"), re.compile("^world.spawn")]
    expect(admin.locator(".history li")).to_have_text(older)
    call(meadow, "world.patch", entity=sheep, patch={"body": None})
    expect(admin.locator(".history li")).to_have_text([re.compile("^world.patch.*bodyremoved$"), *older])


def test_a_patch_sends_only_what_was_edited_and_a_refusal_stays_in_the_dialog(visit, meadow, sheep):
    page = visit(meadow, f"#/map?entity={sheep}")
    dialog = page.get_by_role("dialog")
    press(page, "Edit body")
    dialog.get_by_label("name").fill(HOSTILE_TEXT)
    call(meadow, "bite", victim=sheep, cry="")
    press(dialog, "Save")
    expect(dialog).to_have_count(0)
    assert components(meadow, sheep)["body"] == {"health": 9, "name": HOSTILE_TEXT}
    press(page, "Edit position")
    dialog.get_by_label("x", exact=True).fill("1e30")
    press(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("invalid_coordinate")
    assert components(meadow, sheep)["position"]["x"] == 0


def test_components_are_added_and_removed(visit, meadow, sheep):
    page = visit(meadow, f"#/map?entity={sheep}")
    dialog = page.get_by_role("dialog")
    press(page, "Add a component")
    dialog.get_by_label("Component").select_option("secret")
    dialog.get_by_label("about").fill(WOLF)
    press(dialog, "Add")
    expect(region(page, "secret").get_by_role("link")).to_have_text(f"#{WOLF}")
    press(page, "Remove secret")
    press(dialog, "Remove")
    expect(region(page, "secret")).to_have_count(0)
    assert components(meadow, sheep).keys() == {"position", "body"}
    expect(page.get_by_role("tabpanel")).to_be_focused()


def test_spawning_and_despawning(visit, meadow):
    page = visit(meadow, f"#/map?entity={WOLF}")
    dialog = page.get_by_role("dialog")
    expect(region(page, "hunt")).to_be_visible()
    press(page, "Spawn")
    dialog.get_by_label("Archetype").fill("game:shep")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("Did you mean 'game:sheep'?")
    dialog.get_by_label("x", exact=True).fill("12.5")
    dialog.get_by_label("Archetype").fill("game:sheep")
    dialog.get_by_text("body", exact=True).click()
    dialog.get_by_label("health").fill("4")
    dialog.get_by_label("level").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator(".inspector-title h2")).to_have_text("game:sheep")
    id = page.url.partition("entity=")[2]
    assert components(meadow, id) == {
        "position": {"x": 12.5, "y": 0, "z": 0, "level": 2},
        "body": {"health": 4, "name": ""},
    }
    press(page, "Despawn")
    page.keyboard.press("Enter")  # on Cancel
    expect(dialog).to_have_count(0)
    assert meadow.admin.get(f"/v1/entities/{id}").status_code == 200
    press(page, "Despawn")
    press(dialog, "Despawn")
    expect(page.get_by_text("It is gone")).to_be_visible()
    assert meadow.admin.get(f"/v1/entities/{id}").status_code == 404
    expect(page.get_by_role("tabpanel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("complementary")).to_be_hidden()


@pytest.mark.parametrize(("id", "said"), [("99", "No such entity"), ("<b>", "An entity id is a whole number")])
def test_a_wrong_id_is_explained(visit, meadow, id, said):
    expect(visit(meadow, f"#/map?entity={id}").get_by_role("complementary")).to_contain_text(said)


def test_the_bundled_world_is_mapped_and_inspected(visit, realm):
    ((town,),) = realm.rows("select min(location) from exit")
    page = visit(realm, f"#/map?entity={town}")
    expect(region(page, "location_description_state")).to_be_visible()
    expect(page.locator(".legend-row").first).to_be_visible()
    page.get_by_role("tab", name="Links").click()
    expect(region(page, "Pointed to by")).to_contain_text("exit.location")
    page.get_by_role("tab", name="History").click()
    expect(page.get_by_text("Updates to location_state are not logged")).to_be_visible()
