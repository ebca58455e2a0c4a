"""The errors that only a server raises, and how any error is told to a caller."""

import logging
import traceback
from concurrent.futures import Future
from typing import Any

from worldstore.engine.caller import Caller
from worldstore.engine.quiet_log import log_failure
from worldstore.errors import Error, Moved, Unauthorized, printable
from worldstore.world.border import SentOn

logger = logging.getLogger("worldstore.server")


class BadRequest(Error):
    """The request is not HTTP, or its body is not JSON."""

    status = 400


class WrongMethod(Error):
    status = 405

    def __init__(self, method: str, allowed: str) -> None:
        super().__init__("method_not_allowed", f"This route takes {allowed}, not {method}.")
        self.allowed = allowed


class NotAcceptable(Error):
    status = 406


class RequestTimeout(Error):
    status = 408


class HeadersTooLarge(Error):
    status = 431


class ShuttingDown(Error):
    status = 503

    def __init__(self) -> None:
        super().__init__("shutting_down", "The server is stopping.", "Try again when it is back.")


class RegionDown(Error):
    status = 503

    def __init__(self, region: int, reason: str) -> None:
        hint = "The request did not run there. Try again shortly."
        super().__init__("region_down", f"Region {region} is down: {reason}.", hint)


class Outdated(Error):
    status = 409


class TooSlow(Error):
    status = 429

    def __init__(self, limit_bytes: int) -> None:
        message = f"More than {limit_bytes} bytes were waiting for the client (limits.client_queue_bytes)."
        super().__init__("too_slow", message, "Read faster, or subscribe to less.")


class TooCostly(Error):
    status = 429

    def __init__(self) -> None:
        message = "The client's subscriptions took more than half of the writer's time (limits.subscription_seconds)."
        super().__init__("too_costly", message, "Subscribe to less, or narrow it by a key, a column or chunk_index.")


class TokenExpired(Unauthorized):
    def __init__(self) -> None:
        super().__init__("token_expired", "The token has expired.", "Get a new one from its issuer.")


class IssuerUnavailable(Error):
    status = 503

    def __init__(self) -> None:
        super().__init__("issuer_unavailable", "The keys of the token's issuer are not at hand.", "Try again shortly.")


class KeysPending(IssuerUnavailable):
    """Ask once more, without `fetch`, when `fetched` is done."""

    def __init__(self, fetched: Future[None]) -> None:
        super().__init__()
        self.fetched = fetched


def as_error(cause: Exception) -> Error:
    """A crash is logged. So is an exception that the engine or the server should not have raised."""
    error = (
        cause
        if isinstance(cause, Error)
        else Error("internal_error", f"The server raised {type(cause).__name__}: {cause}.")
    )
    if error is not cause:
        error.__cause__ = cause
    log_crash(error)
    return error


def log_crash(error: Error) -> None:
    if error.status == 500:
        log_failure(logger, error)


def error_to_json(error: Error, caller: Caller) -> dict[str, Any]:
    """What a crash says may quote private rows or code, so only the admin gets it."""
    crashed = error.status == 500
    hidden = crashed and not caller.admin
    message = "The request failed on the server. Its log has the cause." if hidden else error.message
    # A reducer can build an error from anything.
    hint = None if hidden or error.hint is None else printable(str(error.hint))
    described: dict[str, Any] = {"code": printable(str(error.code)), "message": printable(str(message)), "hint": hint}
    if error.index is not None:
        described["index"] = error.index
    if isinstance(error, Moved):
        described |= {"region": error.region, "url": error.url, "entity": error.entity and str(error.entity)}
    if isinstance(error, SentOn):
        described |= {"by_reducer": error.by_reducer, "replayed": error.replayed}
    if error.failure_id is not None:
        described["failure_id"] = error.failure_id
    if crashed and not hidden:
        described["traceback"] = printable("".join(traceback.format_exception(error.__cause__ or error)))
    return described
