"""Takes private values out of the engine's own errors, before a caller who is not the admin gets them."""

import re

from worldstore.engine.caller import Caller
from worldstore.engine.engine import Engine
from worldstore.errors import Error, Rejected
from worldstore.world.description import describe

_FIELD = r"(?P<field>(?P<table>\w+)\.\w+)"
_QUOTING_MESSAGES = {
    "out_of_range": (_FIELD + r".*(?P<rest> is out of range for .*)", r"\g<field>: the value\g<rest>"),
    "invalid_coordinate": (_FIELD + r".*(?P<rest> is not a .*)", r"\g<field>: the value\g<rest>"),
    "unknown_key": (_FIELD + r".*?(?P<rest>: \w+ has no) key .*", r"\g<field>\g<rest> such key."),
    "unknown_row": (r"(?P<table>\w+) has no row .*", r"\g<table> has no such row."),
    "duplicate_key": (r"(?P<table>\w+) already has .*", r"\g<table> already has a row with that key."),
    "unique_violation": (r"((?P<table>\w+)\..*? is unique), .*", r"\1, and two rows would have the same value."),
    "dangling_reference": (_FIELD + r" names .*", r"\g<field> names an entity that is not live."),
    "restricted": (rf"(Entity \d+ cannot be despawned while {_FIELD} names it), .*", r"\1."),
}
"""By code: the message that quotes a value of a table, and the same without the value."""
_MISSING_KEY = re.compile(r": (\w+) has no key ")
_ARCHETYPE_ID = re.compile(r"[^\s',]+:[^\s',]*[^\s',.]")


def redact(error: Error, engine: Engine, caller: Caller) -> Error:
    """Changes `error` in place. The names of the table and field stay, and so does all that a world's author wrote."""
    if caller.admin or isinstance(error, Rejected):
        return error
    if error.code == "unknown_archetype":
        if not set(_ARCHETYPE_ID.findall(error.hint or "")) <= set(describe(engine, caller)["archetypes"]):
            error.hint = None
    elif error.code in _QUOTING_MESSAGES:
        _redact_values(error, engine)
    error.args = (error.code, error.message, error.hint)
    return error


def _redact_values(error: Error, engine: Engine) -> None:
    private = {name for table in engine.module.tables if not table.public for name in (table.name, table.cls.__name__)}
    # A private static table's keys are suggested wherever a reference to it is checked, in an argument too.
    if error.code == "unknown_key" and not private.isdisjoint(_MISSING_KEY.findall(error.message)):
        error.hint = None
    pattern, without_value = _QUOTING_MESSAGES[error.code]
    if (found := re.fullmatch(pattern, error.message, re.DOTALL)) and found["table"] in private:
        error.message, error.hint = found.expand(without_value), None
