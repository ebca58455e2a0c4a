"""What a caller sees. Nothing else in this package looks at `public`.

A query's connection is given only these relations, and hints are drawn only from them, so what is not here does not
exist for that caller.
"""

from worldstore.declare.builtin import BUILTIN_TABLES
from worldstore.engine.engine import Engine
from worldstore.engine.memory import table_memory
from worldstore.sql.cold_relations import ArchivedEntities, MemoryReport
from worldstore.sql.relations import Chunks, Entities, Events, Relation, Stored
from worldstore.sql.tree import fold

_ADMIN_VIEWS = {"_parents": "entity_parents", "_offline": "offline_entities"}


def visible_relations(engine: Engine, *, admin: bool) -> dict[str, Relation]:
    """By folded name, in order of name."""
    shown = [schema for schema in engine.module.tables if admin or schema.public]
    relations: list[Relation] = [
        *(Stored(schema) for schema in shown if schema.kind != "event"),
        *(Chunks(schema) for schema in shown if schema.spatial),
        *(
            Stored(schema, _ADMIN_VIEWS[schema.name])
            for schema in BUILTIN_TABLES
            if admin and schema.name in _ADMIN_VIEWS
        ),
        *((ArchivedEntities(), MemoryReport(lambda: table_memory(engine))) if admin else ()),
        Entities(None if admin else [schema.name for schema in shown if schema.kind == "component"]),
        Events(None if admin else [schema.name for schema in shown if schema.kind == "event"]),
    ]
    return {fold(relation.name): relation for relation in sorted(relations, key=lambda relation: relation.name)}
