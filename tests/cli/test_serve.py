"""`serve`, and the commands that it suggests."""

import os
import re
import shutil
import signal
import socket
import subprocess
from itertools import takewhile

import pytest

from tests.cli.running import PROGRAM, ROOT, TIMEOUT_SECONDS, environment, run, run_process, serving

pytestmark = pytest.mark.slow

needs_curl = pytest.mark.skipif(shutil.which("curl") is None, reason="curl is not installed")

AWKWARD_SCHEMA = """\
from typing import Annotated

import worldstore as ws


class Order(ws.Component, spatial=("x", "y")):
    x: float = 0.0
    y: float = 0.0


class Throne(ws.Component):
    seat: Annotated[int, ws.Unique] = 1


@ws.archetypes
def kinds(data: ws.StaticData):
    yield ws.Archetype("game:a-king", Throne())
    yield ws.Archetype("game:order", Order())
"""


def paste_suggestions(server, elsewhere, **variables):
    commands = [line for line in server.banner.splitlines() if line.startswith("  ")]
    pasted = run_process(["sh", "-ec", "\n".join(commands)], cwd=elsewhere, **variables)
    assert pasted.status == 0, pasted.err
    assert '"error"' not in pasted.out
    return pasted.out


@needs_curl
def test_the_bundled_worlds_suggestions_work_and_ctrl_c_stops_it(tmp_path):
    data = tmp_path / "it's data"
    with serving(ROOT, "--data", data) as server:
        assert str(data / "admin.token") in server.banner
        assert (data / "admin.token").read_text().strip() not in server.banner
        assert "spawn srd:" in server.banner and "Reducers: " in server.banner
        printed = paste_suggestions(server, tmp_path)
        assert re.search(r"\n[0-9]{5}\n", printed) and re.search(r'"result":\["[0-9]{5}"\]', printed)
        server.process.send_signal(signal.SIGINT)
        assert server.process.communicate(timeout=TIMEOUT_SECONDS) == ("", f"Started a new world in {data}.\n")
        assert server.process.returncode == 0
    assert not (data / "holder.json").exists()


@needs_curl
def test_an_awkward_worlds_suggestions_work_and_sigterm_stops_it(tmp_path):
    world = tmp_path / "my $world"
    for name in ("schema", "reducers"):
        (world / name).mkdir(parents=True)
    (world / "schema/awkward.py").write_text(AWKWARD_SCHEMA)
    with serving(world, WORLDSTORE_ADMIN_TOKEN="secret") as server:
        assert "spawn game:order 10 -4\n" in server.banner
        assert '{"tx":3,"result":["2"]}' in paste_suggestions(server, tmp_path, WORLDSTORE_ADMIN_TOKEN="secret")
        server.process.terminate()
        assert server.process.wait(TIMEOUT_SECONDS) == 0


def test_a_port_in_use_is_named_and_the_folder_is_given_up(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = run("serve", "--world", world, "--port", port)
    assert (refused.status, refused.out) == (1, "")
    assert f"Port {port} " in refused.err
    assert not (world / "data/holder.json").exists()


@pytest.mark.parametrize(
    ("on_terminal", "flags", "signs_in"),
    [(True, [], True), (False, [], False), (False, ["--sign-in-link"], True), (True, ["--no-sign-in-link"], False)],
)
def test_the_consoles_link_has_the_token_on_a_terminal_and_not_in_a_log(world, on_terminal, flags, signs_in):
    ours, theirs = os.openpty() if on_terminal else os.pipe()
    command = [*PROGRAM, "serve", "--world", world, "--port", "0", *flags]
    variables = environment(WORLDSTORE_ADMIN_TOKEN="the secret&more")
    with subprocess.Popen(command, stdout=theirs, env=variables) as process, os.fdopen(ours) as output:
        os.close(theirs)
        try:
            banner = "".join(takewhile(lambda line: "Ctrl-C" not in line, output))
        finally:
            process.kill()
    assert re.search(r"Console.*: http://127.0.0.1:\d+/", banner)
    assert ("/#token=the+secret%26more\n" in banner, "secret" in banner) == (signs_in, signs_in)
