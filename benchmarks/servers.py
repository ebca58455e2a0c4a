"""Starting and stopping the servers that are measured, and installing the Node peers."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measuring import BenchmarkFailed, PeerMissing

ROOT = Path(__file__).parent.parent
NODE_FOLDER = ROOT / "benchmarks" / "node"
START_SECONDS = STOP_SECONDS = 60
INSTALL_SECONDS = 900


@contextmanager
def running_server(command: Sequence[str]) -> Iterator[int]:
    """The port of a server that prints its URL when it is ready, and stops at SIGTERM."""
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            deadline = threading.Timer(START_SECONDS, process.kill)
            deadline.daemon = True
            deadline.start()
            url = process.stdout.readline() if process.stdout else ""
            deadline.cancel()
            if not url.startswith("http://127.0.0.1:"):
                raise BenchmarkFailed(f"{' '.join(command)} did not start.")
            yield int(url.rpartition(":")[2])
        finally:
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()


def node_command(script: str) -> list[str]:
    """The command that runs a script of `benchmarks/node`, whose packages are installed first if need be."""
    node = shutil.which("node")
    if node is None:
        raise PeerMissing("node is not on the PATH")
    if not _has_packages(node):
        _install_packages(node)
    return [node, str(NODE_FOLDER / script)]


def _has_packages(node: str) -> bool:
    """Opening a database loads the compiled part, which an install may have left out or built for another Node."""
    probe = [node, "-e", "new (require('better-sqlite3'))(':memory:'); require('pg')"]
    return subprocess.run(probe, cwd=NODE_FOLDER, capture_output=True).returncode == 0


def _install_packages(node: str) -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise PeerMissing("npm is not on the PATH")
    print("Installing better-sqlite3 and pg with npm. Compiling can take a few minutes.", file=sys.stderr)
    environment, prefix = dict(os.environ), Path(node).resolve().parent.parent
    if (prefix / "include" / "node" / "node.h").exists():
        environment.setdefault("npm_config_nodedir", str(prefix))  # so that compiling downloads no headers
    shutil.rmtree(NODE_FOLDER / "node_modules", ignore_errors=True)
    command = [npm, "install", "--no-package-lock", "--no-audit", "--no-fund"]
    try:
        subprocess.run(command, cwd=NODE_FOLDER, env=environment, capture_output=True, timeout=INSTALL_SECONDS)
    except subprocess.TimeoutExpired:
        raise PeerMissing(f"npm install took more than {INSTALL_SECONDS} seconds") from None
    if not _has_packages(node):
        raise PeerMissing("the Node packages did not install; run npm install in benchmarks/node to see why")
