"""Runs the command in this process, which is quick, or as a real one."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from worldstore.cli import main

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = sysconfig.get_path("scripts")
PROGRAM = [sys.executable, "-m", "worldstore"]
TIMEOUT_SECONDS = 60

TEST_REDUCERS = """\
import time
from pathlib import Path

import worldstore as ws


@ws.reducer(public=True)
def echo(tx: ws.Transaction, text: str) -> str:
    return text


@ws.reducer
def refuse(tx: ws.Transaction, text: str) -> None:
    raise ws.Rejected("refused", text, text)


@ws.reducer
def crash(tx: ws.Transaction) -> None:
    tx.spawn("game:wheat")
    divide(0)


def divide(by: int) -> float:
    return 1 / by


@ws.reducer
def chatter(tx: ws.Transaction) -> None:
    print("debugging")


@ws.reducer
def hang(tx: ws.Transaction, sign: str) -> None:
    tx.spawn("game:wheat")
    Path(sign).touch()
    time.sleep(60)
"""


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*words):
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(word) for word in words])
    return Outcome(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def environment(**variables):
    """As in a new terminal: no token, no proxy, buffered output, and the virtual environment not activated."""
    unwanted = re.compile(r"WORLDSTORE_.*|PYTEST_.*|PYTHON(PATH|UNBUFFERED)|MAKE.*|MFLAGS|.*_proxy", re.IGNORECASE)
    kept = {name: value for name, value in os.environ.items() if not unwanted.fullmatch(name)}
    path = os.pathsep.join(
        folder for folder in os.get_exec_path() if folder != SCRIPTS or sys.prefix == sys.base_prefix
    )
    return {**kept, "PATH": path, **variables}


def run_process(command, cwd=None, input="", **variables):
    done = subprocess.run(
        command,
        cwd=cwd,
        input=input,
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


@contextlib.contextmanager
def started(*words, **variables):
    command, pipe = [*PROGRAM, *map(str, words)], subprocess.PIPE
    with subprocess.Popen(command, env=environment(**variables), stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen
    world: Path
    banner: str

    @property
    def url(self):
        return re.search(r"http://\S+", self.banner)[0]


@contextlib.contextmanager
def serving(world, *words, **variables):
    with started("serve", "--world", world, "--port", 0, *words, **variables) as process:
        banner = ""
        while "Ctrl-C" not in banner:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            banner += line
        yield Server(process, world, banner)


def make_world(folder):
    """The minimal template, and reducers that misbehave. Its ids are too large for a double."""
    assert run("init", folder).status == 0
    (folder / "reducers/testing.py").write_text(TEST_REDUCERS)
    (folder / "world.toml").write_text("region = 200\n")
    return folder
