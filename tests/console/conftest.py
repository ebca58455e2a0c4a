"""A real Chromium on real servers.

`visit(server)` opens the console as the admin and gives Playwright's page. A test fails if any of its pages logs an
error, throws, breaks the content security policy, or asks anything of another address.
"""

import json
import re

import pytest
from playwright.sync_api import expect, sync_playwright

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
FAILED_REQUEST = re.compile(r"Failed to load resource: .* at http://[^/]+/(v1/|metrics)|WebSocket connection to ")
REPORT_VIOLATIONS = "addEventListener('securitypolicyviolation', (e) => console.error('CSP', e.violatedDirective))"
SIGN_IN_ONCE = "if (location.host && !window.name) sessionStorage.setItem((window.name = 'worldstore.token'), %s)"

expect.set_options(timeout=WAIT_SECONDS * 1000)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, its event loop is in the way of any other test's."""
    chromium = require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("arena")) as server:
        yield server


@pytest.fixture(scope="module")
def realm(tmp_path_factory):
    """The bundled world."""
    with Server(tmp_path_factory.mktemp("realm"), source="bundled") as server:
        yield server


@pytest.fixture
def visit(browser):
    contexts, problems = [], []

    def logged(message):
        line = f"{message.text} at {message.location['url']}"
        if message.type == "error" and not FAILED_REQUEST.match(line):
            problems.append(line)

    def visit(server, route="", *, admin=True, **options):
        """`route` is as "#/sql". `options` are those of a Playwright context, such as `color_scheme`."""
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **options})
        contexts.append(context)
        context.set_default_timeout(WAIT_SECONDS * 1000)
        context.add_init_script(REPORT_VIOLATIONS)
        context.on("console", logged)
        context.on("weberror", lambda thrown: problems.append(thrown.error.stack))
        own = (f"{server.url}/", f"blob:{server.url}/")
        context.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        if admin:
            context.add_init_script(SIGN_IN_ONCE % json.dumps(server.admin_token))
        page = context.new_page()
        page.goto(f"{server.url}/{route}")
        expect(page.locator("#account .badge")).to_have_text("Admin" if admin else "Public")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert problems == []
