"""A real Chromium on real servers.

`visit(server)` opens the console as the admin and gives Playwright's page. A test fails if any of its pages logs an
error, throws, breaks the content security policy, or asks anything of another address.
"""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.meadow import serve_meadow
from tests.programs import require
from tests.server.process import WAIT_SECONDS, Server

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Chromium logs every request that the API refuses or that finds no server. The console shows those, as it should.
# It asks for a favicon on the way in, where `Tab.open` is at an image.
FAILED_REQUEST = re.compile(
    r"Failed to load resource: (net::ERR_CONNECTION_REFUSED|.* at http://[^/]+/(v1/|metrics|favicon))"
    r"|WebSocket connection to "
)
REPORT_VIOLATIONS = "addEventListener('securitypolicyviolation', (e) => console.error('CSP', e.violatedDirective))"
START_WITH_TOKEN = """(token) => {
    localStorage.clear();
    sessionStorage.clear();
    if (token) sessionStorage.setItem("worldstore.token", token);
}"""

expect.set_options(timeout=WAIT_SECONDS * 1000)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, its event loop is in the way of any other test's."""
    chromium = require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def arena(tmp_path_factory):
    """Shared, so tests must not count on what others have written."""
    with Server(tmp_path_factory.mktemp("arena")) as server:
        yield server


@pytest.fixture(scope="session")
def meadow(tmp_path_factory):
    """Shared, so tests leave space 0 as they found it. Its token has what a link must escape."""
    with serve_meadow(tmp_path_factory.mktemp("meadow"), admin_token="a+b &c=%41#") as server:
        yield server


@pytest.fixture(scope="module")
def realm(tmp_path_factory):
    """The bundled world. Not for the session, since it is never idle."""
    with Server(tmp_path_factory.mktemp("realm"), source="bundled") as server:
        yield server


class Tab:
    """A page in a context of its own, and what has gone wrong in it."""

    def __init__(self, browser):
        self.problems, self.url = [], None
        context = browser.new_context()
        context.set_default_timeout(WAIT_SECONDS * 1000)
        context.add_init_script(REPORT_VIOLATIONS)
        context.on("console", self.logged)
        context.on("weberror", lambda thrown: self.problems.append(thrown.error.stack))
        context.on("request", self.asked)
        self.page = context.new_page()

    def logged(self, message):
        line = f"{message.text} at {message.location['url']}"
        if message.type == "error" and not FAILED_REQUEST.match(line):
            self.problems.append(line)

    def asked(self, request):
        if not request.url.removeprefix("blob:").startswith(f"{self.url}/"):
            self.problems.append(request.url)

    def open(self, server, route, token):
        self.url = server.url
        # Storage can only be set from a document of its origin.
        self.page.goto(f"{server.url}/console/icon.svg")
        self.page.evaluate(START_WITH_TOKEN, token)
        self.page.goto(f"{server.url}/{route}")


@pytest.fixture(scope="module")
def spare_tabs(browser):
    """Tests take turns with a tab, since a new one starts three processes."""
    return []


@pytest.fixture
def visit(browser, spare_tabs):
    taken = []

    def visit(server, route="", *, admin=True, alone=False, width=1280, color_scheme="light", motion="no-preference"):
        """`route` is as "#/sql". A test that leaves routes, listeners or a clock on its page needs it `alone`."""
        tab = spare_tabs.pop() if spare_tabs and not alone else Tab(browser)
        taken.append((tab, alone))
        tab.page.set_viewport_size({"width": width, "height": 800})
        tab.page.emulate_media(color_scheme=color_scheme, reduced_motion=motion)
        tab.open(server, route, server.admin_token if admin else None)
        expect(tab.page.locator("#account .badge")).to_have_text("Admin" if admin else "Public")
        return tab.page

    yield visit
    for tab, alone in taken:
        if alone or tab.problems:
            tab.page.context.close()
        else:
            tab.page.mouse.move(0, 0)
            tab.page.goto("about:blank")
            spare_tabs.append(tab)
    assert [problem for tab, _ in taken for problem in tab.problems] == []
