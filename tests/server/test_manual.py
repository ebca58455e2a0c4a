import os
import re
import shutil
import subprocess

import pytest

from tests.server.process import ROOT, Server

PAGE = (ROOT / "docs" / "http.md").read_text()


@pytest.mark.skipif(shutil.which("curl") is None, reason="needs curl")
def test_the_curl_examples_give_the_replies_that_are_shown(tmp_path):
    """A comment under a command is a line of its output, and `...` in it stands for any text."""
    script = "".join(block for block in re.findall(r"^```sh\n(.*?)^```", PAGE, re.M | re.S) if "curl" in block)
    shown = re.findall(r"^# (.*)", script, re.M)
    with Server(tmp_path, source="farm") as server:
        assert script.count("http://") == script.count("http://127.0.0.1:8000") == 1
        script = script.replace("http://127.0.0.1:8000", server.url)
        script = re.sub(r"^(# .*\n)+", "echo\n", script, flags=re.M)
        environment = {**os.environ, "no_proxy": "*"}
        output = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=environment, text=True, timeout=60)
    lines = [line for line in output.splitlines() if line]
    assert len(lines) == len(shown) > 5
    for line, expected in zip(lines, shown, strict=True):
        assert re.fullmatch(".*".join(map(re.escape, expected.split("..."))), line), (expected, line)


def test_every_route_is_documented(server):
    paths = [path for path in server.admin.get("/openapi.json").json()["paths"] if not path.startswith("/v1/call/")]
    assert [path for path in paths if f" {path}" not in PAGE] == []


def test_every_error_code_and_limit_of_the_server_is_documented():
    files = [*(ROOT / "worldstore" / "server").glob("*.py"), ROOT / "worldstore" / "world" / "gateway.py"]
    files.append(ROOT / "worldstore" / "world" / "jobs.py")
    files += (ROOT / "worldstore" / "server" / "live").glob("*.py")
    pages = PAGE + "".join((ROOT / "docs" / name).read_text() for name in ("live.md", "gateway.md"))
    source = "".join(path.read_text() for path in files)
    codes = set(re.findall(r'(?:\b[A-Z][a-z][A-Za-z]+|__init__)\(\s*"([a-z]+_[a-z0-9_]+)",', source))
    limits = set(re.findall(r"limits\.([a-z]+_[a-z_]+)", source))
    assert {"body_too_large", "shutting_down"} <= codes
    assert [name for name in codes | limits if f"`{name}`" not in pages and not name.startswith("worldstore_")] == []
