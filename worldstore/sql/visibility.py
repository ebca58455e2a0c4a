"""What a caller sees. Nothing else in this package looks at `public`.

A query's connection is given only these relations, and hints are drawn only from them, so what is not here does not
exist for that caller.
"""

from collections.abc import Sequence

from worldstore.declare.builtin import BUILTIN_TABLES
from worldstore.declare.schema import TableSchema
from worldstore.sql.relations import Chunks, Entities, Events, Relation, Stored
from worldstore.sql.tree import fold

_ADMIN_VIEWS = {"_parents": "entity_parents", "_offline": "offline_entities"}


def visible_relations(schemas: Sequence[TableSchema], *, admin: bool) -> dict[str, Relation]:
    """By folded name, in order of name."""
    shown = [schema for schema in schemas if admin or schema.public]
    relations: list[Relation] = [
        *(Stored(schema) for schema in shown if schema.kind != "event"),
        *(Chunks(schema) for schema in shown if schema.spatial),
        *(
            Stored(schema, _ADMIN_VIEWS[schema.name])
            for schema in BUILTIN_TABLES
            if admin and schema.name in _ADMIN_VIEWS
        ),
        Entities(None if admin else [schema.name for schema in shown if schema.kind == "component"]),
        Events(None if admin else [schema.name for schema in shown if schema.kind == "event"]),
    ]
    return {fold(relation.name): relation for relation in sorted(relations, key=lambda relation: relation.name)}
