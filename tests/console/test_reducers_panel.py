"""The reducers' forms, and through them the editor of each type."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.hostile import HOSTILE_TEXT


def control(page, label):
    return page.get_by_label(label, exact=True)


def call(page):
    page.get_by_role("button", name="Call", exact=True).click()


def last_call(page):
    return page.get_by_role("region", name="Calls").get_by_role("listitem").first


def fill_kit(page):
    control(page, "kit weapon").select_option("Sword")
    control(page, "kit mood").select_option("angry")
    control(page, "Add to kit notes").click()
    control(page, "kit notes 1 key").fill("__proto__")
    for _ in range(4):
        control(page, "Add to kit notes 1 value").click()
    control(page, "Remove kit notes 1 value 1").click()
    control(page, "kit pair 2").check()
    for label, text in {
        "seen": "2030-01-02T04:04:05+01:00",
        "rest": "PT90S",
        "mark": "AP8=",
        "wide": str(-(2**63)),
        "pair 1": "255",
        "notes 1 value 2": "1.5",
        "notes 1 value 4": "nan",
    }.items():
        control(page, f"kit {label}").fill(text)


def test_a_reducer_is_found_and_called_by_keyboard(visit, arena):
    page = visit(arena, "#/reducers")
    page.get_by_role("searchbox").fill("SHOU")
    page.keyboard.press("Enter")
    expect(control(page, "words")).to_be_focused()
    page.keyboard.insert_text(HOSTILE_TEXT)
    page.keyboard.press("Shift+Enter")
    page.keyboard.press("Enter")
    expect(last_call(page)).to_contain_text("Transaction")
    assert arena.rows("select payload ->> 'words' from events order by sequence desc limit 1") == [
        [f"{HOSTILE_TEXT}\n"]
    ]
    expect(page.locator("main img")).to_have_count(0)


@pytest.mark.slow
def test_every_type_arrives_exactly(visit, arena):
    page = visit(arena, "#/reducers?name=inspect")
    fill_kit(page)
    expect(control(page, "kit weapon edge")).to_have_value("1")
    control(page, "kit weapon").select_option("Fists")
    call(page)
    assert json.loads(last_call(page).locator(".value").text_content()) == {
        "weapon": {"Fists": {}},
        "mood": "angry",
        "seen": "2030-01-02T03:04:05Z",
        "rest": "PT90S",
        "mark": "AP8=",
        "wide": str(-(2**63)),
        "pair": [255, True],
        "notes": {"__proto__": [1.5, None, "NaN"]},
    }


def test_defaults_and_numbers_beyond_a_double(visit, arena):
    page = visit(arena, "#/reducers?name=spawn")
    control(page, "number").fill(str(2**64 - 1))
    call(page)
    id = last_call(page).get_by_role("link").text_content().removeprefix("#")
    placed = "select x, number from position join serial using (entity_id) where entity_id = ?"
    assert arena.rows(placed, id) == [[100.0, str(2**64 - 1)]]
    page.get_by_role("link", name="echo").click()
    control(page, "value").fill(f"[{2**60 + 1}]")
    call(page)
    expect(last_call(page).locator(".value")).to_have_text(f'["{2**60 + 1}"]')


@pytest.mark.slow
def test_slips_are_shown_at_their_fields_and_nothing_is_sent(visit, arena):
    page = visit(arena, "#/reducers?name=inspect")
    fill_kit(page)
    slips = {
        "kit weapon edge": ("sharp", "Enter a number."),
        "kit seen": ("2030-01-02T03:04", "Enter a time with its zone, such as 2030-01-31T12:00:00Z."),
        "kit mark": ("A", "Enter base64, such as AP8=."),
        "kit wide": ("1.5", "Enter a whole number."),
        "kit pair 1": ("256", "Enter a number from 0 to 255."),
    }
    for label, (text, _) in slips.items():
        control(page, label).fill(text)
    control(page, "Add to kit notes").click()
    page.keyboard.insert_text("__proto__")
    call(page)
    for label, (_, problem) in slips.items():
        expect(control(page, label)).to_have_accessible_description(problem)
    expect(control(page, "kit notes 2 key")).to_have_accessible_description("This key is there already.")
    expect(control(page, "kit weapon edge")).to_be_focused()
    page.keyboard.insert_text("1")
    expect(control(page, "kit weapon edge")).to_have_accessible_description("")
    expect(page.get_by_role("region", name="Calls")).to_be_hidden()


@pytest.mark.slow
def test_the_servers_refusal_is_shown_at_a_nested_field(visit, arena):
    page = visit(arena, "#/reducers?name=inspect")
    fill_kit(page)
    control(page, "kit weapon edge").fill("1e300")
    call(page)
    expect(control(page, "kit weapon edge")).to_have_accessible_description("1e+300 is out of range for f32.")


@pytest.mark.slow
def test_optional_arguments_are_null_until_given(visit, arena):
    page = visit(arena, "#/reducers?name=world.spawn")
    control(page, "archetype").fill("game:boar")
    control(page, "at is null").uncheck()
    for coordinate in "708":
        control(page, "Add to at").press("Enter")
        page.keyboard.insert_text(coordinate)
    call(page)
    id = last_call(page).get_by_role("link").text_content().removeprefix("#")
    assert arena.rows("select x, y, z from position where entity_id = ?", id) == [[7, 0, 8]]


@pytest.mark.slow
def test_a_crash_shows_its_cause_and_the_list_of_calls_is_bounded(visit, arena):
    page = visit(arena, "#/reducers?name=crash")
    for _ in range(21):
        with page.expect_response("**/v1/call/crash"):
            page.get_by_role("button", name="Call", exact=True).press("Enter")
        expect(page.get_by_role("form", name="crash")).to_have_attribute("aria-busy", "false")
    expect(last_call(page)).to_contain_text("the secret ingredient")
    expect(page.get_by_role("region", name="Calls").get_by_role("listitem")).to_have_count(20)


@pytest.mark.slow
def test_signing_out_takes_away_what_the_admin_saw(visit, arena):
    page = visit(arena, "#/reducers?name=crash")
    call(page)
    expect(last_call(page)).to_contain_text("secret")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("A call needs a token")).to_be_visible()
    assert "secret" not in page.content()


@pytest.mark.slow
def test_a_reference_suggests_the_keys_of_its_table(visit, realm):
    page = visit(realm, "#/reducers?name=saving_throw")
    control(page, "ability").focus()
    expect(page.locator("datalist option")).to_have_count(6)
    suggested = page.locator("datalist option").evaluate_all("(options) => options.map(({ value }) => [value])")
    assert suggested == realm.rows("select key from ability order by 1")
