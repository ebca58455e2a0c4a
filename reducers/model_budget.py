"""Whether the realm may turn to a language model now. Whenever it may not, a rule serves."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import worldstore as ws
from reducers.chat_model import is_configured
from schema.config import Config
from schema.dialogue import ModelCall

WINDOW = timedelta(hours=1)
CALLS_PER_PLAYER = 30
"""So that one player cannot use up the realm's hour. Identities are free, so it is the realm's that bounds the bill."""
MAX_PENDING = 32
"""Of each task, so that no queue builds up behind an endpoint that stalls."""


def ask_model(
    tx: ws.Transaction, player: ws.Identity | None, task: Callable[..., Any], args: dict[str, Any], **followers: Any
) -> int | None:
    """`tx.enqueue`, or `None` if there is no model, no budget or no room."""
    if not is_configured() or len(tx.pending_tasks(task)) >= MAX_PENDING:
        return None
    calls = tx.table(ModelCall)
    for old in calls.range("time", until=tx.now - WINDOW):
        calls.delete(old)
    if len(calls) >= tx.table(Config).get().model_calls_per_hour:
        return None
    if player is not None and len(calls.where(player=player)) >= CALLS_PER_PLAYER:
        return None
    try:
        id = tx.enqueue(task, args, **followers)
    except ws.Busy:
        return None
    calls.insert(ModelCall(tx.now, player))
    return id
