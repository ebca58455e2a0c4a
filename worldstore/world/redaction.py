"""Takes private values out of the engine's own errors, before a caller who is not the admin gets them."""

from worldstore.engine.caller import Caller
from worldstore.engine.engine import Engine
from worldstore.engine.visibility import knows_of, sees_all
from worldstore.errors import Error, suggest
from worldstore.world.description import visible_archetypes


def redact(error: Error, engine: Engine, caller: Caller) -> Error:
    """Changes `error` in place. The names of the table and field stay, and so does all that a world's author wrote."""
    if caller.admin or not (error._discreet or error._wanted is not None):
        return error
    # Only these: an error does not say which row it quotes, and that may be someone else's.
    seen = [table.name for table in engine.module.tables if sees_all(caller, table)]
    for table, message in error._discreet.items():
        if table not in seen:
            error.message, error.hint = message, None
    if error.code == "unknown_archetype":
        error.hint = suggest(error._wanted, visible_archetypes(engine, caller))
    elif error.code in ("unknown_component", "unknown_table"):
        error.hint = suggest(error._wanted, [table.name for table in engine.module.tables if knows_of(caller, table)])
    error.args = (error.code, error.message, error.hint)
    return error
