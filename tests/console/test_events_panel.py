import pytest
from playwright.sync_api import expect

from tests.console.hostile import HOSTILE_TEXT

pytestmark = pytest.mark.slow


def words(page):
    return page.locator(".event-pair .value")


def test_events_arrive_as_text_and_the_feed_is_bounded(visit, arena):
    arena.call("shout", words="before")
    page = visit(arena, "#/events")
    expect(words(page).first).to_have_text("before")
    arena.call("shout", words=HOSTILE_TEXT)
    expect(words(page).first).to_have_text(HOSTILE_TEXT)
    expect(page.locator("main img")).to_have_count(0)
    calls = [{"reducer": "shout", "args": {"words": str(n)}} for n in range(250)]
    assert arena.player.post("/v1/batch", json={"calls": calls}).is_success
    expect(words(page)).to_have_text([str(n) for n in range(249, 49, -1)])


def test_a_paused_feed_stands_still_and_then_catches_up(visit, arena):
    arena.call("shout", words="seen")
    page = visit(arena, "#/events")
    expect(words(page).first).to_have_text("seen")
    page.get_by_role("button", name="Pause").press("Enter")
    arena.call("shout", words="held")
    expect(page.get_by_text("Paused, with 1 new since")).to_be_visible()
    expect(words(page).first).to_have_text("seen")
    page.keyboard.press("Enter")
    expect(words(page).first).to_have_text("held")


def test_filters_find_older_events_and_private_ones_stay_hidden(visit, arena):
    page = visit(arena, "#/events")
    page.get_by_label("Tag").fill("greeting")
    page.keyboard.press("Enter")
    expect(words(page)).to_have_text(["psst", "hello"])
    page.get_by_label("Kind").select_option("secret_whisper")
    expect(words(page)).to_have_text(["psst"])
    page.get_by_label("Tag").fill(HOSTILE_TEXT)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No events match")).to_be_visible()
    public = visit(arena, "#/events?tag=greeting", admin=False)
    expect(words(public)).to_have_text(["hello"])
    assert "secret" not in public.content()
