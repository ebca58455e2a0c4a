import re

import pytest

from tests.server.process import ROOT, failure

STATIC = ROOT / "worldstore/server/console/static"
FILES = sorted(path for path in STATIC.rglob("*") if path.is_file())


def test_every_file_is_served_under_the_policy_and_revalidated(server):
    for file in FILES:
        path = "/" if file.name == "index.html" else f"/console/{file.relative_to(STATIC).as_posix()}"
        response = server.anonymous.get(path)
        assert response.content == file.read_bytes()
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';") and "unsafe" not in policy
        assert server.anonymous.get(path, headers={"if-none-match": response.headers["etag"]}).status_code == 304
        assert server.anonymous.get(path, headers={"if-none-match": '"older"'}).status_code == 200
    assert server.anonymous.head("/").headers["content-type"] == "text/html; charset=utf-8"


@pytest.mark.parametrize("path", ["", "missing.js", "%2e%2e/pages.py", "..%2fpages.py", "panels", "%00"])
def test_nothing_else_is_served(server, path):
    assert failure(server.anonymous.get(f"/console/{path}")) == (404, "unknown_route")


def test_it_is_only_read(server):
    assert failure(server.admin.post("/")) == (405, "method_not_allowed")


def test_no_file_parses_markup_or_names_another_host():
    unwanted = re.compile(r"innerHTML|outerHTML|insertAdjacentHTML|https?://(?!www\.w3\.org/2000/svg)")
    assert [file.name for file in FILES if unwanted.search(file.read_text(encoding="utf-8"))] == []
