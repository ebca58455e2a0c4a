"""Where an actor listens, and the URL that it gives out."""

import os
import socket
import time

import ray

from worldstore.errors import UsageError
from worldstore.server.listener import listen, local_url

PUBLIC_HOST_VARIABLE = "WORLDSTORE_PUBLIC_HOST"
PORT_WAIT_SECONDS = 2.0
PORT_POLL_SECONDS = 0.1


def take_port(host: str, port: int, *, restarted: bool) -> socket.socket:
    """After a restart any port is better than none: the last copy, or a stranger on the new node, may have this one."""
    deadline = time.monotonic() + PORT_WAIT_SECONDS
    while True:
        try:
            return listen(host, port)
        except UsageError as error:
            if error.code != "port_in_use" or not restarted:
                raise
        if time.monotonic() > deadline:
            return listen(host, 0)
        time.sleep(PORT_POLL_SECONDS)


def public_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if not (named := os.environ.get(PUBLIC_HOST_VARIABLE, "").strip().strip("[]")):
        if host not in ("0.0.0.0", "::"):
            return local_url(listener)
        named = ray.util.get_node_ip_address()
    return f"http://[{named}]:{port}" if ":" in named else f"http://{named}:{port}"
