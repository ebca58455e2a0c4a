"""The listening socket, and the URL that reaches it."""

import errno
import socket
import sys

from worldstore.errors import UsageError, quote

BACKLOG = 2048

_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UsageError("cannot_listen", f"A port is from 0 to 65535, not {port}.")
    try:
        # IPv4 first, since `localhost` has both kinds of address and some clients try only that one.
        family, _, _, _, address = min(socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM))
        return _bind(socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP), address)
    except (OSError, ValueError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            hint = "Choose another port, or 0 for any free one."
            raise UsageError("port_in_use", f"Port {port} on {host} is in use.", hint) from None
        problem = getattr(error, "strerror", None) or error
        raise UsageError("cannot_listen", f"Cannot listen on {quote(host)}, port {port}: {problem}.") from None


def local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = _LOOPBACK_OF_WILDCARD.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _bind(listener: socket.socket, address: tuple[object, ...]) -> socket.socket:
    try:
        # Lets a restart take the port at once. On Windows it would let two servers share the port.
        if sys.platform != "win32":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen(BACKLOG)
    except OSError:
        listener.close()
        raise
    return listener
