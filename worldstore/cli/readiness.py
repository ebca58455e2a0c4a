"""Tells systemd that the server answers, as a unit of `Type=notify` expects (sd_notify(3))."""

import logging
import os
import socket

TIMEOUT_SECONDS = 5

logger = logging.getLogger("worldstore")


def notify_ready() -> None:
    if not (address := os.environ.pop("NOTIFY_SOCKET", "")):
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.settimeout(TIMEOUT_SECONDS)
            manager.sendto(b"READY=1", "\0" + address[1:] if address.startswith("@") else address)
    except OSError as error:
        logger.warning("Could not tell the service manager that the server is ready (NOTIFY_SOCKET): %s.", error)
