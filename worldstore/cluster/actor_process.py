"""What the regions' and the gateway's actors have in common."""

import logging
import os
import socket
from logging.handlers import RotatingFileHandler
from typing import Any

from worldstore.cluster.note import NOTE_FILE
from worldstore.cluster.plan import Plan
from worldstore.engine import reducer_log
from worldstore.errors import UsageError
from worldstore.server.tokens import ADMIN_TOKEN_VARIABLE

LOG_BYTES = 16 << 20
"""Of an actor's log. One older file is kept too."""

ACTOR_OPTIONS: dict[str, Any] = {
    "lifetime": "detached",
    "max_restarts": -1,
    # One that reserved a core could not restart while the nodes that are left have none free.
    "num_cpus": 0,
    "scheduling_strategy": "SPREAD",
    "enable_task_events": False,
}


def prepare_process(plan: Plan, name: str, admin_token: str | None) -> None:
    """Every actor has the admin token that `up` had, whatever its node's environment says."""
    os.environ[ADMIN_TOKEN_VARIABLE] = admin_token or ""
    handler: logging.Handler
    try:
        (folder := plan.root / "logs").mkdir(exist_ok=True)
        handler = RotatingFileHandler(folder / f"{name}.log", "a", LOG_BYTES, 1, "utf-8", errors="backslashreplace")
    except OSError:
        handler = logging.StreamHandler()  # Ray keeps that, on the node.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler], force=True)
    logging.getLogger(reducer_log.LOGGER).setLevel(logging.INFO)


def check_shared(plan: Plan) -> None:
    """On a node that lacks the storage, a region would start anew, empty."""
    if not (plan.root / NOTE_FILE).exists():
        message = f"The node {socket.gethostname()} does not see {plan.root / NOTE_FILE}."
        raise UsageError("data_not_shared", message, "Every node must reach the data folder, by the same path.")
