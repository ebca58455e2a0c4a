import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.console.meadow import EWE, LAMB, MOLE, SPY, WOLF, call
from tests.server.process import wait_until

pytestmark = pytest.mark.slow

PIXEL = """([left, top]) => {
    const canvas = document.querySelector("canvas");
    return [...canvas.getContext("2d").getImageData(left, top, 1, 1).data];
}"""
SWATCH = """(row) => {
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    context.fillStyle = row.querySelector(".swatch").style.background;
    context.fillRect(0, 0, 1, 1);
    return [...context.getImageData(0, 0, 1, 1).data];
}"""
SOLID_COLOURS = """() => {
    const { data } = document.querySelector("canvas").getContext("2d").getImageData(300, 300, 100, 100);
    return [...new Set(new Uint32Array(data.buffer))].filter((pixel) => pixel >>> 24 === 255);
}"""


def open_map(visit, meadow, **options):
    page = visit(meadow, motion="reduce", **options)
    expect(summary(page)).to_have_text("3 entities in view")
    return page


def summary(page):
    return page.locator(".legend summary")


def canvas(page):
    return page.get_by_role("application")


def place(page, x, z):
    """Where a point is on the canvas, while space 0 is fitted."""
    box = canvas(page).bounding_box()
    scale = 0.86 * box["width"] / 200
    return {"x": box["width"] / 2 + x * scale, "y": box["height"] / 2 + z * scale}


def pixel(page, position):
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.evaluate(PIXEL, [position["x"], position["y"]])


def readout(page):
    return [float(number) for number in re.findall(r"[xz] (\S+)", page.locator(".map-readout").inner_text())]


def expect_inspected(page, id):
    expect(page.locator(".inspector-title .value")).to_have_text(f"#{id}")


def test_entities_are_drawn_in_their_archetypes_colour_and_a_click_inspects_one(visit, meadow):
    page = open_map(visit, meadow, admin=False)
    expect(page.locator(".legend-row")).to_have_text(["game:sheep2", "game:wolf1"])
    ewe, lamb, wolf, grass = (pixel(page, place(page, *at)) for at in ((-100, -50), (100, 50), (0, 0), (50, -20)))
    assert ewe == lamb != wolf and (ewe[3], wolf[3], grass[3]) == (255, 255, 0)
    assert 0 < pixel(page, place(page, 32, -20))[3] < 255  # the edge of a chunk
    page.get_by_role("button", name="game:wolf").click()
    assert pixel(page, place(page, 100, 50))[3] < 100 and pixel(page, place(page, 0, 0)) == wolf
    page.get_by_role("button", name="game:wolf").click()
    canvas(page).hover(position=place(page, 100, 50))
    expect(page.locator(".map-tip")).to_have_text(f"game:sheep #{LAMB}")
    canvas(page).click(position=place(page, 100, 50))
    expect_inspected(page, LAMB)


def test_a_move_is_drawn_without_being_asked_for(visit, meadow):
    page = open_map(visit, meadow)
    wolf = pixel(page, place(page, 0, 0))
    call(meadow, "world.patch", entity=WOLF, patch={"position": {"x": 50, "z": -20}})
    there = place(page, 50, -20)
    wait_until(lambda: pixel(page, there) == wolf)
    assert pixel(page, place(page, 0, 0)) != wolf
    call(meadow, "world.patch", entity=WOLF, patch={"position": {"x": 0, "z": 0}})


def test_dragging_pans_and_the_wheel_zooms_around_the_pointer(visit, meadow):
    page = open_map(visit, meadow)
    canvas(page).hover(position=place(page, 100, 50))
    held = readout(page)
    page.mouse.down()
    page.mouse.move(700, 400, steps=3)
    page.mouse.up()
    page.mouse.wheel(0, -400)
    expect(summary(page)).to_have_text("1 entity in view")
    page.mouse.move(700, 401)
    assert readout(page) == pytest.approx(held, abs=0.5) == [100, 50]
    expect(page.get_by_role("complementary")).to_be_hidden()
    page.get_by_role("button", name="Fit the whole space").click()
    expect(summary(page)).to_have_text("3 entities in view")


def test_it_works_by_keyboard(visit, meadow):
    page = open_map(visit, meadow)
    for key in ["ArrowLeft"] * 4 + ["ArrowUp"] * 2:
        canvas(page).press(key)
    aim = readout(page)
    page.keyboard.press("Enter")
    expect_inspected(page, EWE)
    page.evaluate("new Promise(requestAnimationFrame)")
    assert readout(page) == aim
    page.keyboard.press("Escape")
    expect(page.get_by_role("complementary")).to_be_hidden()
    expect(canvas(page)).to_be_focused()
    page.evaluate("new Promise(requestAnimationFrame)")
    assert readout(page) == aim
    for _ in range(10):
        page.keyboard.press("-")
    expect(summary(page)).to_have_text("3 entities by density")
    page.keyboard.press("0")
    expect(summary(page)).to_have_text("3 entities in view")


def test_an_id_leads_to_its_space_and_its_spatial_component(visit, meadow):
    page = open_map(visit, meadow)
    page.get_by_label("Entity id").fill(MOLE)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Space", exact=True)).to_have_value("7")
    expect(summary(page)).to_have_text("1 entity in view")
    assert readout(page) == [5000, 5000]
    page.get_by_label("Entity id").fill(f"#{SPY}")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Spatial component")).to_have_value("burrow")
    expect(page.locator(".legend-row")).to_have_text(["No archetype1"])


def test_the_view_stays_where_it_was_after_signing_out(visit, meadow):
    page = open_map(visit, meadow)
    canvas(page).press("ArrowDown")
    before = readout(page)
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("#account .badge")).to_have_text("Public")
    expect(summary(page)).to_contain_text("in view")
    assert readout(page) == before != [0, 0]


def test_each_click_on_a_pile_takes_the_next_entity(visit, meadow):
    pile = call(meadow, "world.spawn", archetype="game:sheep", at=[1, 0, 1], space=9, count=2)
    page = visit(meadow, f"#/map?entity={pile[0]}")
    expect(summary(page)).to_have_text("2 entities in view")
    for id in reversed(pile):
        canvas(page).click()
        expect_inspected(page, id)


def test_in_a_pile_the_rarest_archetype_is_on_top_unless_another_is_inspected(visit, meadow):
    call(meadow, "world.spawn", archetype="game:sheep", at=[1, 0, 1], space=10)
    wolf, _ = call(meadow, "world.spawn", archetype="game:wolf", at=[1, 0, 1], space=10, count=2)
    page = visit(meadow, f"#/map?entity={wolf}", motion="reduce")
    expect(summary(page)).to_have_text("3 entities in view")
    box = canvas(page).bounding_box()
    center = {"x": box["width"] / 2, "y": box["height"] / 2}
    assert pixel(page, center) == page.get_by_role("button", name="game:wolf").evaluate(SWATCH)
    page.get_by_role("button", name="Close the inspector").click()
    sheep = page.get_by_role("button", name="game:sheep").evaluate(SWATCH)
    wait_until(lambda: pixel(page, center) == sheep)


def test_the_commonest_archetypes_of_a_space_get_hues_that_are_apart(visit, realm):
    call(realm, "spawn", monster="goblin", space=1)  # Its usual green is nearly a villager's.
    page = visit(realm)
    for space in ("0", "1"):
        page.get_by_label("Space", exact=True).select_option(space)
        expect(page.get_by_role("button", name="srd:room" if space == "1" else "srd:herd")).to_be_visible()
        colors = page.locator(".legend .swatch").evaluate_all("(all) => all.map(({ style }) => style.background)")
        hues = sorted(float(color.split()[-1].rstrip(")")) for color in colors[:5])
        assert len(hues) > 1 and min(high - low for low, high in pairwise([*hues, hues[0] + 360])) >= 20


def test_a_crowd_is_shown_by_density_until_the_view_is_near_enough(visit, meadow):
    call(meadow, "flock", count=256 * 128, space=3)
    page = open_map(visit, meadow, admin=False)
    page.get_by_label("Space", exact=True).select_option(label="Space 3 · 32,768")
    expect(summary(page)).to_have_text("32,768 entities by density")
    expect(page.locator(".legend-scale")).to_have_text("1in a chunk1,024")
    canvas(page).hover()
    expect(page.locator(".map-tip")).to_have_text("1,024 here")
    canvas(page).click()
    page.get_by_role("button", name="Zoom in").click()
    expect(summary(page)).to_have_text(re.compile(r"[\d,]+ entities in view"))
    page.evaluate("new Promise(requestAnimationFrame)")
    assert len(page.evaluate(SOLID_COLOURS)) == 1
    page.get_by_role("button", name="Density").click()
    expect(summary(page)).to_contain_text("by density")
