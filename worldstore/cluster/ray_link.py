"""This process's connection to a Ray. Ray reads its settings when it is imported, so that comes last."""

import importlib.util
import logging
import os
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from worldstore.cluster import local_ray
from worldstore.errors import Busy, UsageError, quote

CONNECT_SECONDS = 5.0

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})")
_DEFAULTS = {
    # A thread that outlives the connection would otherwise start a Ray of its own.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    # Under `uv run`, Ray would upload the current folder, data and all.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Or it would try for many minutes to reach what is not a Ray.
    "RAY_NUM_REDIS_GET_RETRIES": "2",
    "RAY_py_gcs_connect_timeout_s": "5",
}


def require_ray() -> None:
    if missing := [name for name in ("ray", "aiohttp", "sqlglot") if importlib.util.find_spec(name) is None]:
        hint = "Install it: pip install 'worldstore[cluster]'"
        raise UsageError("missing_extra", f"A cluster needs {' and '.join(missing)}, which this Python lacks.", hint)
    os.environ |= {**_DEFAULTS, **os.environ, "RAY_USAGE_STATS_ENABLED": "0"}


def check_reachable(address: str) -> None:
    if address == "auto":
        return
    if (found := _ADDRESS.fullmatch(address)) is None or not 0 < int(found[3]) < 65536:
        hint = (
            "Give the HOST:PORT of the head node, as for `ray start --address`, or auto. Run this on one of its nodes."
        )
        raise UsageError("invalid_address", f"{quote(address)} is not the address of a Ray cluster.", hint)
    try:
        socket.create_connection((found[1] or found[2], int(found[3])), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise _unreachable(address, getattr(error, "strerror", None) or error) from None


@contextmanager
def linked(address: str, local_root: Path | None) -> Iterator[str]:
    """Gives the address as Ray has it. A connection that the program has made itself is used, and left open."""
    require_ray()
    check_reachable(address)
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        if not may_mean(address, present := str(sys.modules["ray"].get_runtime_context().gcs_address)):
            raise UsageError("other_ray", f"This process is connected to the Ray at {present}, and not {address}.")
        yield present
        return
    if local_root is not None:
        os.environ |= local_ray.environment(local_root)
    import ray

    try:
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise _unreachable(address, error) from None
        yield str(ray.get_runtime_context().gcs_address)
    finally:
        ray.shutdown()


def _unreachable(address: str, cause: object) -> Busy:
    return Busy("ray_unreachable", f"Cannot reach a Ray at {address}: {str(cause).rstrip('.')}.")


def may_mean(given: str, address: str) -> bool:
    """Ray gives its address with the node's IP, where the user may have given a name."""
    if given in ("auto", address):
        return True
    (host, _, port), (known_host, _, known_port) = given.rpartition(":"), address.rpartition(":")
    try:
        hosts = {str(found[4][0]) for found in socket.getaddrinfo(host.strip("[]"), None)}
    except (OSError, UnicodeError):
        return False
    return port == known_port and bool(hosts & {known_host.strip("[]"), "127.0.0.1", "::1"})
