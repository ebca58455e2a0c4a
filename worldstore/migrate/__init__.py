"""Schema change: from the schema that a state was stored with to the declared one."""

from worldstore.declare.stored import differences
from worldstore.engine.engine import Engine
from worldstore.errors import SchemaChanged
from worldstore.storage.state import State


def at_open(engine: Engine) -> list[str]:
    """Migrate the stored world, if it needs that. Gives what its operator should know."""
    if engine.outdated is not None:
        bring_forward(engine, engine.outdated, str(engine.stored.path))
    return []


def bring_forward(engine: Engine, state: State, source: str) -> State:
    """A past state, or a snapshot's, in the declared schema."""
    if state.schema != engine.stored_schema:
        found = differences(state.schema, engine.stored_schema)
        message = f"The schema is not the one that {source} was written with: {'; '.join(found)}."
        raise SchemaChanged("schema_changed", message, "Undo the change, or use a new data folder.")
    return state
