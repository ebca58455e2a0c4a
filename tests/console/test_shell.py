"""Signing in, the lost server, the keyboard and the themes."""

import pytest
from playwright.sync_api import Error, expect

from tests.console.hostile import HOSTILE_TEXT
from tests.console.meadow import EWE, SPY, WOLF, call, serve_meadow

pytestmark = pytest.mark.slow

TOO_WIDE = """() => [...document.querySelectorAll("html, .panel, .map-bar, .archetype-part .table-scroll, .figure p")]
    .filter((element) => element.scrollWidth > element.clientWidth)
    .map((element) => element.className || element.textContent)"""


def role(page):
    return page.locator("#account .badge")


def sign_in(page, token):
    page.get_by_role("button", name="Sign in").first.click()
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_the_link_signs_in_for_the_tab_and_leaves_no_token_in_an_address(visit, meadow):
    page = visit(meadow, admin=False, alone=True)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto("about:blank")
    page.goto(f"{meadow.url}/#token=a%2Bb+%26c%3D%2541%23")
    expect(role(page)).to_have_text("Admin")
    assert page.url == f"{meadow.url}/"
    page.reload()
    expect(role(page)).to_have_text("Admin")
    assert len(asked) > 10 and [url for url in asked if "token=" in url] == []
    assert (page.context.cookies(), page.evaluate("localStorage.length")) == ([], 0)


def test_signing_out_takes_private_data_off_the_page(visit, meadow):
    page = visit(meadow, f"#/map?entity={SPY}")
    expect(page.get_by_role("region", name="secret")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("No such entity")).to_be_visible()
    assert "secret" not in page.content() and "burrow" not in page.content()
    expect(page.get_by_role("button", name="Spawn")).to_have_count(0)
    assert page.evaluate("sessionStorage.length") == 0


def test_a_wrong_token_is_refused_in_a_link_and_in_the_dialog(visit, meadow):
    page = visit(meadow, "#token=wrong", admin=False)
    expect(page.get_by_text("The link did not sign you in")).to_be_visible()
    assert "wrong" not in page.url
    sign_in(page, "\u2603")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("That is not a token")
    page.keyboard.press("Escape")
    sign_in(page, meadow.token)
    expect(role(page)).to_have_text("Player")


def test_it_says_when_the_server_is_lost_and_goes_on_when_it_is_back(visit, tmp_path):
    with serve_meadow(tmp_path) as server:
        page = visit(server, f"#/map?entity={EWE}")
        expect(page.get_by_role("region", name="body")).to_contain_text("health10")
    expect(page.get_by_role("alert")).to_contain_text("Lost the server")
    with serve_meadow(tmp_path, port=server.port) as server:
        call(server, "bite", victim=EWE, cry="")
        call(server, "world.spawn", archetype="game:wolf")
        expect(page.get_by_role("alert")).to_have_count(0)
        expect(page.get_by_role("region", name="body")).to_contain_text("health9")
        expect(page.get_by_role("button", name="game:wolf")).to_have_text("game:wolf2")
        expect(role(page)).to_have_text("Admin")
    closed = "[limits]\nanonymous_reads = false"
    with serve_meadow(tmp_path, closed, port=server.port, admin_token="another") as server:
        expect(page.get_by_text("Sign in to see this world")).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)
        sign_in(page, "another")
        expect(page.get_by_role("region", name="body")).to_contain_text("health9")


def test_a_panel_first_opened_while_the_server_is_away_opens_when_it_is_back(visit, tmp_path):
    with serve_meadow(tmp_path) as server:
        page = visit(server, "#/events")
        expect(page.get_by_text("No events yet")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("Lost the server")
    page.get_by_label("Kind").select_option("bitten")
    expect(page.get_by_text("The feed starts when it is back.")).to_be_visible()
    page.get_by_role("link", name="Map").click()
    expect(page.get_by_text("This panel opens when it is back.")).to_be_visible()
    with serve_meadow(tmp_path, port=server.port):
        expect(page.get_by_text("3 entities in view")).to_be_visible()


def test_a_server_that_is_back_with_another_past_replaces_what_was_shown(visit, tmp_path):
    """Both pasts end at the same transaction, and their events have the same number."""
    for past, count in (("sheep", 1), ("wolf", 2)):
        (tmp_path / past).mkdir()
        with serve_meadow(tmp_path / past) as server:
            call(server, "bite", victim=EWE, cry=past)
            call(server, "world.spawn", archetype=f"game:{past}", count=count)
    with serve_meadow(tmp_path / "sheep") as server:
        feed, atlas = visit(server, "#/events", admin=False), visit(server, admin=False)
        cries, legend = feed.locator(".event-pair .string"), atlas.locator(".legend-row")
        expect(cries).to_have_text(["sheep"])
        expect(legend).to_have_text(["game:sheep3", "game:wolf1"])
    with serve_meadow(tmp_path / "wolf", port=server.port):
        expect(cries).to_have_text(["wolf"])
        expect(legend).to_have_text(["game:wolf3", "game:sheep2"])
        expect(atlas.get_by_label("Space", exact=True)).to_contain_text("Space 0 · 5")


@pytest.mark.parametrize("width", [360, 900])
def test_no_panel_is_wider_than_a_narrow_window(visit, meadow, width):
    call(meadow, "bite", victim=WOLF, cry="o" * 300)
    page = visit(meadow, width=width)
    for route, last in {
        f"map?entity={EWE}": ".component",
        "sql": ".sql-layout summary",
        "reducers?name=world.spawn": ".reducer-foot",
        "archetypes?id=game:wolf": ".archetype-part",
        "events": ".event-pair",
        "operations": ".memory-bar",
    }.items():
        page.goto(f"{meadow.url}/#/{route}")
        expect(page.locator(last).first).to_be_visible()
        assert page.evaluate(TOO_WIDE) == [], route


def test_the_map_is_not_pushed_down_when_the_inspector_opens(visit, meadow):
    page = visit(meadow, width=1000)
    top = page.get_by_role("application").bounding_box()["y"]
    page.goto(f"{meadow.url}/#/map?entity={EWE}")
    expect(page.get_by_role("region", name="body")).to_be_visible()
    assert page.get_by_role("application").bounding_box()["y"] == top


def test_a_connection_that_goes_silent_counts_as_lost(visit, meadow):
    page = visit(meadow, admin=False, alone=True)
    page.clock.install()
    # It greets, and then answers nothing, as when a cable is cut.
    page.route_web_socket("**/v1/live", lambda socket: socket.send('[{"type": "greeting"}]'))
    page.reload()
    expect(page.locator(".connection")).to_have_text("Live")
    page.route_web_socket("**/v1/live", lambda socket: None)
    page.clock.run_for(21_000)
    expect(page.get_by_role("alert")).to_contain_text("Lost the server")


def test_keys_reach_the_panels_and_the_help(visit, meadow):
    page = visit(meadow, "#/nowhere")
    expect(page).to_have_title("Map · meadow")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Map")).to_be_focused()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="Map")).to_be_focused()
    page.get_by_label("Entity id").press("2")
    expect(page.get_by_label("Entity id")).to_have_value("2")
    page.get_by_role("link", name="Map").press("1")
    expect(page).to_have_url(f"{meadow.url}/#/map")


def test_the_theme_follows_the_system_until_it_is_chosen(visit, meadow):
    page, dark, light = visit(meadow, color_scheme="dark"), "rgb(14, 17, 22)", "rgb(245, 246, 248)"
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_the_browser_refuses_to_make_markup_of_text(browser, meadow):
    with browser.new_page() as page:
        page.goto(meadow.url)
        with pytest.raises(Error, match="TrustedHTML"):
            page.evaluate("(text) => { document.body.innerHTML = text }", HOSTILE_TEXT)
