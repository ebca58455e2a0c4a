"""A Ray on this machine that outlives the command. A *keeper* process owns it, and ending that ends nothing else.

`ray start` is no use here: its only counterpart, `ray stop`, kills every Ray process on the machine.
"""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import filelock
import msgspec

from worldstore.errors import Error, UsageError
from worldstore.storage.files import Files, write_atomically

LOG_FILE = "logs/ray.log"
START_SECONDS = 120.0
STOP_SECONDS = 30.0
POLL_SECONDS = 0.05
WATCH_SECONDS = 0.5
OBJECT_STORE_BYTES = 512 << 20

_LOCK_FILE, _KEEPER_FILE, _TOKEN_FILE = "ray.lock", "ray.json", "ray.token"


class Keeper(msgspec.Struct, frozen=True):
    pid: int
    host: str
    address: str | None = None
    """Set once Ray has started."""


def environment(root: Path) -> dict[str, str]:
    """For the keeper, and for whoever connects to its Ray."""
    return {
        # Despite its name, this is what keeps Ray on loopback on any system.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # Whoever reaches a Ray can run code in it, and that would be every user of the machine.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": (root / _TOKEN_FILE).read_text(),
        "RAY_USAGE_STATS_ENABLED": "0",
    }


def find(root: Path) -> Keeper | None:
    """Only a keeper that holds the lock is believed, so the pid is never a stranger's."""
    if not _is_kept(root):
        return None
    if not _wait_for(lambda: (root / _KEEPER_FILE).exists(), STOP_SECONDS):
        raise Error("ray_failed", f"A process holds {root / _LOCK_FILE}, but {_KEEPER_FILE} does not say which.")
    keeper = msgspec.json.decode((root / _KEEPER_FILE).read_bytes(), type=Keeper)
    if keeper.host != socket.gethostname():
        message = f"The cluster of {root} runs on a local Ray on {keeper.host}."
        raise UsageError("cluster_elsewhere", message, "Run the command there.")
    return keeper


def start(root: Path) -> str:
    """Gives the address."""
    stop(root)
    write_atomically(Files(), root / _TOKEN_FILE, secrets.token_hex(32).encode(), 0o600)
    (root / LOG_FILE).parent.mkdir(exist_ok=True)
    small = {
        "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(OBJECT_STORE_BYTES),
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
    }
    with (root / LOG_FILE).open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, root],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**small, **os.environ, **environment(root)},
            start_new_session=True,
        )

    def address() -> str | None:
        with suppress(FileNotFoundError):
            return msgspec.json.decode((root / _KEEPER_FILE).read_bytes(), type=Keeper).address
        return None

    try:
        _wait_for(lambda: bool(address()) or process.poll() is not None, START_SECONDS)
        if (found := address()) is None:
            last = (root / LOG_FILE).read_text(errors="replace").strip().rpartition("\n")[2]
            raise Error("ray_failed", f"Ray did not start: {last or 'it took too long'}", f"See {root / LOG_FILE}.")
    except BaseException:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise
    process.returncode = 0  # It is meant to outlive us, and `Popen` would warn of that.
    return found


def stop(root: Path) -> None:
    if keeper := find(root):
        for send, ending in ((os.kill, signal.SIGTERM), (os.killpg, signal.SIGKILL)):  # Its group is its Ray.
            with suppress(ProcessLookupError):
                send(keeper.pid, ending)
            if _wait_for(lambda: not _is_kept(root), STOP_SECONDS):
                break
        else:
            raise Error("ray_failed", f"Process {keeper.pid}, which keeps the local Ray, will not end.")
    for name in (_KEEPER_FILE, _TOKEN_FILE):
        (root / name).unlink(missing_ok=True)


def _is_kept(root: Path) -> bool:
    try:
        if (root / _KEEPER_FILE).exists() or (root / _LOCK_FILE).exists():
            with filelock.FileLock(root / _LOCK_FILE, blocking=False):
                pass
    except filelock.Timeout:
        return True
    return False


def _wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return met


def _keep(root: Path) -> None:
    def announce(address: str | None) -> None:
        keeper = Keeper(os.getpid(), socket.gethostname(), address)
        write_atomically(Files(), root / _KEEPER_FILE, msgspec.json.encode(keeper))

    with filelock.FileLock(root / _LOCK_FILE, timeout=STOP_SECONDS):
        announce(None)
        os.chdir("/")
        # Ray's agents outlive a keeper that is killed. This ends our process group once the pipe closes.
        _sweeper = subprocess.Popen(["/bin/sh", "-c", f"read _; kill -s KILL -- -{os.getpid()}"], stdin=subprocess.PIPE)
        import ray

        signals: list[int] = []
        try:
            ray.init("local", include_dashboard=False, log_to_driver=False)
            signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
            announce(ray.get_runtime_context().gcs_address)
            # With the folder deleted, `down` could never find us.
            while not signals and not _is_gone(root / _KEEPER_FILE):
                time.sleep(WATCH_SECONDS)
        finally:
            ray.shutdown(wait_for_processes=True)
        os._exit(0)  # `down` takes the release of the lock for our end.


def _is_gone(path: Path) -> bool:
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


if __name__ == "__main__":
    _keep(Path(sys.argv[1]))
