"""A PostgreSQL server of the run's own, on loopback, from the programs that are installed."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import BenchmarkFailed, PeerMissing
from benchmarks.servers import START_SECONDS, STOP_SECONDS

DEBIAN_FOLDER = Path("/usr/lib/postgresql")
SETTINGS = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "shared_buffers=256MB", "max_wal_size=4GB")
"""`fsync` and `synchronous_commit` stay on."""


@dataclass(frozen=True)
class Database:
    programs: Path
    port: int

    def run(self, sql: str) -> str:
        done = self.ask(sql)
        if done.returncode:
            raise BenchmarkFailed(f"PostgreSQL failed: {done.stderr}")
        return done.stdout

    def ask(self, sql: str) -> subprocess.CompletedProcess[str]:
        address = f"postgresql://bench@127.0.0.1:{self.port}/postgres"
        return subprocess.run([self.programs / "psql", "-XAtq", address, "-c", sql], capture_output=True, text=True)


@contextmanager
def running(folder: Path) -> Iterator[Database]:
    database, data = Database(_programs(), _free_port()), folder / "postgres"
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    data.mkdir(mode=0o700)
    if user:
        folder.chmod(0o711)
        shutil.chown(data, user)
    initdb = [database.programs / "initdb", "--auth=trust", "--username=bench", "--no-sync", "--locale=C", data]
    if (made := subprocess.run(list(map(str, initdb)), user=user, cwd="/", capture_output=True, text=True)).returncode:
        raise PeerMissing(f"initdb failed: {made.stderr.strip()}")
    command = [
        f"{database.programs}/postgres",
        "-D",
        str(data),
        "-p",
        str(database.port),
        *(f"--{each}" for each in SETTINGS),
    ]
    with subprocess.Popen(command, user=user, cwd="/", stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while database.ask("SELECT 1").returncode:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise PeerMissing("postgres did not start")
                time.sleep(0.1)
            yield database
        finally:
            server.send_signal(signal.SIGQUIT)  # at once, as its files are about to be deleted
            server.wait(STOP_SECONDS)


def _programs() -> Path:
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    for initdb in (*on_path, *sorted(DEBIAN_FOLDER.glob("*/bin/initdb"), reverse=True)):
        return initdb.parent
    raise PeerMissing("PostgreSQL is not installed")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
