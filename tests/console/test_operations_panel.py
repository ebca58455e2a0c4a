import re

import pytest
from playwright.sync_api import expect

from tests.server.process import Server

pytestmark = pytest.mark.slow


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def figure(page, name):
    return region(page, name).locator("strong")


def test_the_figures_follow_the_server(visit, arena):
    page = visit(arena, "#/operations")
    expect(figure(page, "Entities")).to_have_text(f"{arena.metric('worldstore_entities'):,.0f}")
    expect(figure(page, "Calls per second")).to_have_text("0")
    arena.call("shout", words="x" * 3_000_000)
    expect(region(page, "Calls per second")).to_contain_text(re.compile(r"peak (0\.)?[1-9]"))
    expect(figure(page, "Call latency")).to_have_text(re.compile(r"[\d.]+ m?s"))
    expect(figure(page, "Log size")).to_have_text(f"{arena.admin.get('/v1/usage').json()['log_bytes'] / 2**20:.1f} MiB")
    rows = region(page, "Memory per table").locator("tbody tr")
    expect(rows.first).to_contain_text("_events")
    expect(rows.filter(has_text="account").get_by_role("cell").nth(1)).to_have_text("20")


def test_rates_and_quantiles(visit, arena):
    def scrape(calls, buckets):
        lines = [f'worldstore_calls_total{{status="{status}"}} {count}' for status, count in calls.items()]
        bounds = zip(("0.001", "0.003", "+Inf"), buckets, strict=True)
        return "\n".join(["# HELP a 1", *lines, *(f'worldstore_t_bucket{{le="{le}"}} {n}' for le, n in bounds)])

    script = """async (texts) => {
        const { parseSample, rate, quantile, isRestart } = await import("./console/panels/operations_metrics.js");
        const [a, b] = texts.map((text, at) => parseSample(text, 2000 * at));
        const quantiles = [0.1, 0.5, 0.99].map((share) => quantile(a, b, "t", share));
        return [rate(a, b, /^calls_total/), ...quantiles, quantile(a, a, "t", 0.5), isRestart(a, b), isRestart(b, a)];
    }"""
    scrapes = [scrape({200: "1e+06"}, (7, 7, 7)), scrape({200: "1.000008e+06", 409: 2}, (9, 15, 17))]
    assert visit(arena, "#/operations").evaluate(script, scrapes) == [5, 0.0005, 0.002, 0.003, None, False, True]


def test_the_public_gets_only_the_metrics(visit, arena):
    page = visit(arena, "#/operations", admin=False)
    expect(figure(page, "Entities")).to_have_text(re.compile(r"\d"))
    expect(page.get_by_text("need the admin's token")).to_be_visible()
    assert "secret" not in page.content()


def test_a_snapshot_is_made_restored_after_confirmation_and_deleted(visit, arena):
    boar, page = arena.call("spawn"), visit(arena, "#/operations")
    dialog, job = page.get_by_role("dialog"), region(page, "Jobs").locator(".job").first

    def health():
        return arena.rows("select current from health where entity_id = ?", boar)

    page.get_by_role("button", name="Create snapshot").press("Enter")
    page.keyboard.insert_text("../<b>up</b>")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("../<b>up</b>")
    dialog.get_by_label("Name").fill("calm")
    with arena.disk_held():
        page.keyboard.press("Enter")
        expect(job.get_by_role("progressbar")).to_be_visible()
    expect(job).to_contain_text("Done")

    arena.call("hurt", target=boar, amount=4)
    page.get_by_role("button", name="Restore calm").press("Enter")
    page.keyboard.press("Enter")  # The focus starts on Cancel.
    expect(dialog).to_have_count(0)
    assert (len(arena.admin.get("/v1/jobs").json()["jobs"]), health()) == (1, [[6]])
    page.get_by_role("button", name="Restore calm").press("Enter")
    dialog.get_by_role("button", name="Restore").click()
    expect(job).to_contain_text("To undo it, restore")
    assert health() == [[10]]

    with page.expect_download() as saved:
        page.get_by_role("button", name="Download calm").click()
    assert saved.value.path().read_bytes() == arena.admin.get("/v1/snapshots/calm").content
    page.get_by_role("button", name="Delete calm").click()
    dialog.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("button", name="Restore calm")).to_have_count(0)
    assert arena.admin.get("/v1/snapshots/calm").status_code == 404


def test_a_failed_disk_is_shown_and_the_figures_and_the_feed_recover_after_a_restart(visit, tmp_path):
    with Server(tmp_path) as server:
        page, feed = visit(server, "#/operations"), visit(server, "#/events", alone=True)
        words = feed.locator(".event-pair .value")
        expect(words).to_have_text(["psst", "hello"])
        (tmp_path / "fail").touch()
        assert server.player.post("/v1/call/spawn").status_code == 503
        expect(page.get_by_text("Read-only", exact=True)).to_be_visible()
        expect(page.locator("main .error").first).to_contain_text("No space left")
    expect(page.get_by_text("Not answering")).to_be_visible()
    expect(region(page, "Calls per second")).to_contain_text("Waiting for the server")
    feed.context.set_offline(True)
    (tmp_path / "fail").unlink()
    with Server(tmp_path, port=server.port) as server:
        server.call("spawn")
        server.call("shout", words="missed")
        feed.context.set_offline(False)
        expect(words).to_have_text(["missed", "psst", "hello"])
        server.call("shout", words="after")
        expect(words).to_have_text(["after", "missed", "psst", "hello"])
        expect(page.get_by_text("Healthy")).to_be_visible()
        expect(figure(page, "Entities")).to_have_text(f"{server.metric('worldstore_entities'):.0f}")
        expect(page.locator("main .error")).to_have_count(0)
