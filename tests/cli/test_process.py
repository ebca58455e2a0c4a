"""What only a real process shows: signals, pipes, terminals and imports."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from importlib.metadata import version

import pytest

from tests.cli.running import PROGRAM, TIMEOUT_SECONDS, environment, run, run_process, started

pytestmark = pytest.mark.slow

WATCHED_START = """\
import sys
from worldstore.cli import main

main(["--version"])
print(sorted({"duckdb", "fastapi", "httpx", "jwt", "uvicorn"} & sys.modules.keys()))
"""

WATCHED_IMPORT = """\
import os, sys

opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(arguments[0]))
import worldstore, worldstore.cli

print([path for path in opened if isinstance(path, str) and os.path.abspath(path).startswith(os.getcwd())])
"""


def test_the_program_starts_without_the_server_or_sql():
    assert run_process([sys.executable, "-c", WATCHED_START]).out == f"worldstore {version('worldstore')}\n[]\n"


def test_importing_the_package_opens_no_file_of_a_world(world):
    before = sorted(world.rglob("*"))
    assert run_process([sys.executable, "-c", WATCHED_IMPORT], cwd=world).out == "[]\n"
    assert sorted(world.rglob("*")) == before


def test_ctrl_c_in_a_reducer_is_quiet_and_rolls_back(unserved, tmp_path):
    sign, before = tmp_path / "running", run("log", "--world", unserved)
    with started("call", "hang", json.dumps({"sign": str(sign)}), "--world", unserved) as process:
        while not sign.exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=TIMEOUT_SECONDS) == ("", "")
    assert process.returncode == 130
    assert run("log", "--world", unserved) == before


def test_a_closed_pipe_is_quiet(server):
    with started("sql", "from range(50000)", "--world", server.world) as process:
        assert process.stdout.readline() == "range\n"
        process.stdout.close()
        assert process.stderr.read() == ""


def test_text_that_the_terminal_cannot_encode_is_escaped(server):
    command = [*PROGRAM, "call", "echo", '{"text": "麦"}', "--world", server.world]
    assert run_process(command, PYTHONIOENCODING="ascii").out == "\\u9ea6\n"


def test_csv_on_a_terminal_carries_no_escapes(server):
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as stdout:
        command = [*PROGRAM, "sql", "select chr(27) || '[2J' as t", "--csv", "--world", server.world]
        subprocess.run(command, stdout=stdout, env=environment(), check=True, timeout=TIMEOUT_SECONDS)
        os.set_blocking(screen, False)
        assert shown.read().split() == [b"t", rb"\u001b[2J"]
