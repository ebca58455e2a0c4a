import csv

import duckdb
import pytest
from playwright.sync_api import expect

from tests.console.hostile import HOSTILE_TEXT

pytestmark = pytest.mark.slow


def run(page, statement):
    page.get_by_role("textbox", name="Query").fill(statement)
    page.keyboard.press("Control+Enter")


def cells(page):
    return page.get_by_role("region", name="Result").locator("td")


def test_results_are_paged_and_the_csv_has_every_row(visit, arena):
    page = visit(arena, "#/sql")
    run(page, "select range as n from range(10050)")
    expect(page.get_by_role("heading", name="10,050 rows")).to_be_visible()
    expect(page.locator("form").get_by_role("status")).to_have_text("The query gave 10,050 rows.")
    expect(cells(page)).to_have_text([str(n) for n in range(100)])
    page.get_by_role("button", name="Next").press("Enter")
    expect(cells(page).first).to_have_text("100")
    expect(page.get_by_text("Rows 101\u2013200 of the first 10,000")).to_be_visible()
    page.get_by_role("button", name="Previous").press("Enter")
    expect(page.get_by_role("button", name="Next")).to_be_focused()
    page.get_by_role("textbox", name="Query").fill("select 'edited since'")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download CSV").click()
    assert list(csv.reader(saved.value.path().read_text().splitlines())) == [["n"], *([str(n)] for n in range(10050))]


def test_values_and_names_are_exact_text(visit, arena):
    page, text, name = visit(arena, "#/sql"), HOSTILE_TEXT.replace("'", "''"), HOSTILE_TEXT.replace('"', '""')
    run(page, f"""select '{text}' as "{name}", {2**64 - 1}::ubigint, null, '', {{'constructor': [1]}}""")
    expect(cells(page)).to_have_text([HOSTILE_TEXT, str(2**64 - 1), "null", '""', "{constructor: [1]}"])
    expect(page.locator(".sql-name").first).to_have_text(HOSTILE_TEXT)
    expect(page.locator("main img")).to_have_count(0)


def test_an_error_is_marked_at_its_place(visit, arena):
    page = visit(arena, "#/sql")
    for statement, marked, told in [
        ("select 'helth'\nfrom helth", "helth", "Did you mean 'health'?"),
        ("select curent from health", "curent", "Did you mean 'current'?"),
        ("select 1,\n  2 from health wher current > 1", "current", "syntax error"),
        (f"select {'1, ' * 80} 2 3, {'4, ' * 80} 5", "3", "syntax error"),
    ]:
        run(page, statement)
        expect(page.locator(".sql-editor mark")).to_have_text(marked)
        expect(page.locator(".sql-problem")).to_contain_text(told)
    run(page, "select 1")
    expect(cells(page)).to_have_text(["1"])
    expect(page.locator(".sql-problem, .sql-editor mark").locator("visible=true")).to_have_count(0)


def test_only_the_selection_runs(visit, arena):
    page = visit(arena, "#/sql")
    page.get_by_role("textbox", name="Query").fill("select 1;\nselect 2")
    page.keyboard.press("Shift+Home")
    page.keyboard.press("Control+Enter")
    expect(cells(page)).to_have_text(["2"])


def test_as_of_reads_the_past(visit, arena):
    boar, tx = arena.call("spawn"), arena.tx()
    arena.call("hurt", target=boar, amount=3)
    page = visit(arena, "#/sql")
    page.get_by_label("As of").fill(str(tx))
    run(page, f"select current from health where entity_id = {boar}")
    expect(cells(page)).to_have_text(["10"])
    expect(page.get_by_text(f"As of transaction {tx}")).to_be_visible()
    page.get_by_label("As of").fill("yesterday")
    page.keyboard.press("Enter")
    expect(page.locator(".sql-problem")).to_contain_text("invalid_moment")
    page.get_by_label("As of").fill("")
    page.keyboard.press("Enter")
    expect(cells(page)).to_have_text(["7"])


@pytest.mark.parametrize("admin", [True, False])
def test_the_schema_lists_what_the_caller_may_query(visit, arena, admin):
    page = visit(arena, "#/sql", admin=admin)
    schema = page.get_by_role("complementary", name="Schema")
    schema.get_by_role("button", name="Show rows of account").press("Enter")
    expect(page.get_by_role("heading", name="20 rows")).to_be_visible()
    expect(schema.get_by_text("secret_lair", exact=True)).to_have_count(int(admin))
    expect(page.get_by_label("As of")).to_be_enabled(enabled=admin)
    page.get_by_role("textbox", name="Query").fill("select ")
    schema.get_by_role("searchbox").fill("balan")
    expect(schema.locator("summary")).to_have_text(["account"])
    schema.get_by_role("button", name="balance").click()
    expect(page.get_by_role("textbox", name="Query")).to_have_value("select balance")


def test_every_word_that_duckdb_reserves_is_quoted(visit, arena):
    reserved = "select keyword_name from duckdb_keywords() where keyword_category in ('reserved', 'type_function')"
    with duckdb.connect() as connection:
        words = [word for (word,) in connection.sql(reserved).fetchall()]
    script = "async (words) => words.map((await import('./console/panels/sql_text.js')).asWritten)"
    assert visit(arena, "#/sql").evaluate(script, [*words, "health"]) == [*(f'"{word}"' for word in words), "health"]
