"""A server's errors as the classes that an embedded world raises, and which of them are worth waiting out."""

from typing import Any

import msgspec

from worldstore import errors
from worldstore.errors import Error

CONSTRAINT_CODES = frozenset(
    {
        "absent_holder",
        "attachment_cycle",
        "cluster_snapshot",
        "dangling_reference",
        "dormant_conflict",
        "duplicate_child",
        "duplicate_key",
        "entity_exists",
        "forbidden_component",
        "foreign_entity",
        "has_parent",
        "idempotency_conflict",
        "invalid_transform",
        "not_archived",
        "not_copyable",
        "not_optional",
        "not_playing",
        "other_generation",
        "other_regions",
        "outside_reference",
        "parent_cycle",
        "player_exists",
        "region_restore",
        "region_rewound",
        "required_component",
        "restore_unfinished",
        "restricted",
        "several_regions",
        "snapshot_exists",
        "task_not_dead",
        "token_exists",
        "unique_violation",
        "wrong_region",
        "wrong_snapshot",
    }
)
"""Any other 409 is a reducer's own."""

_BY_STATUS: dict[int, type[Error]] = {
    each.status: each
    for each in (
        errors.QueryError,
        errors.Unauthorized,
        errors.Forbidden,
        errors.NotFound,
        errors.Rejected,
        errors.LimitExceeded,
        errors.InvalidArguments,
        errors.Busy,
        errors.ReducerFailed,
    )
}


class Unavailable(Error):
    """The server cannot be reached, or cannot serve, just now."""

    status = 503


def is_transient(error: Error) -> bool:
    return error.status in (429, 503) and error.code != "too_costly"  # The same subscriptions would cost as much again.


def from_json(status: int, described: dict[str, Any]) -> Error:
    if status == errors.Moved.status and "region" in described:
        entity = described.get("entity")
        moved = errors.Moved(described["code"], described["message"], described["region"], entity and int(entity))
        moved.url, moved.hint = described.get("url"), described.get("hint")
        return moved
    error = _class_of(status, described["code"])(described["code"], described["message"], described.get("hint"))
    if "failure_id" in described:
        error.failure_id = described["failure_id"]
        error.add_note(f"This is failure {error.failure_id}.")
    if "traceback" in described:
        error.add_note(f"On the server:\n{described['traceback']}")
    return error


def from_response(url: str, status: int, body: bytes) -> Error:
    try:
        return from_json(status, msgspec.json.decode(body)["error"])
    except (ValueError, LookupError, TypeError):
        if status in (429, 502, 503, 504):  # A proxy's, while the server is away.
            return unreachable(url, f"status {status}")
        return unexpected_reply(url)


def unreachable(url: str, cause: object) -> Error:
    message = f"Could not reach {url}: {str(cause).rstrip('.') or type(cause).__name__}."
    return Unavailable("unreachable", message, "Check the address, and that `worldstore serve` is running.")


def unexpected_reply(url: str) -> Error:
    return Error("unexpected_reply", f"{url} does not answer as a worldstore server does.", "Check the address.")


def _class_of(status: int, code: str) -> type[Error]:
    match status, code:
        case (409, "outdated_client") | (500, "internal_error" | "damaged_data"):
            return Error
        case 409, _ if code in CONSTRAINT_CODES:
            return errors.ConstraintViolation
        case 503, "storage_failed" | "region_fenced":
            return errors.StorageFailed
        case 408 | 503, _:
            return Unavailable
    return _BY_STATUS.get(status, Error)
