"""Which relations exist for a caller. Which of their rows is for `Relation.pin_for` to say.

A query's connection is given only these relations, and hints are drawn only from them, so what is not here does not
exist for that caller.
"""

from collections.abc import Container
from functools import cache

from worldstore.declare.builtin import BUILTIN_TABLES
from worldstore.declare.identity import Identity
from worldstore.declare.roles import ANALYTICS
from worldstore.engine.caller import ADMIN_CALLER, ANONYMOUS, Caller
from worldstore.engine.engine import Engine
from worldstore.engine.memory import table_memory
from worldstore.engine.visibility import knows_of
from worldstore.sql.cold_relations import ArchivedEntities, MemoryReport
from worldstore.sql.live_relations import admin_relations
from worldstore.sql.relations import Chunks, Entities, Events, Relation, Stored
from worldstore.sql.tree import fold

_ADMIN_VIEWS = {"_parents": "entity_parents", "_offline": "offline_entities"}
_ANY_IDENTITY = Caller(Identity("f" * 64))


def roles(engine: Engine) -> list[Caller]:
    """Each stands for all the callers who have the same relations, and so share plans. No row is read as a role."""
    granted = {ANALYTICS}.union(*(schema.read_by for schema in engine.module.tables))
    return [ADMIN_CALLER, _ANY_IDENTITY, ANONYMOUS, *map(any_token, granted)]


@cache
def any_token(role: str) -> Caller:
    return Caller(_ANY_IDENTITY.identity, role)


def role_of(caller: Caller, known: Container[Caller]) -> Caller:
    if caller.role is not None and any_token(caller.role) in known:
        return any_token(caller.role)
    return ADMIN_CALLER if caller.admin else ANONYMOUS if caller.identity is None else _ANY_IDENTITY


def visible_relations(engine: Engine, role: Caller) -> dict[str, Relation]:
    """By folded name, in order of name."""
    shown = [schema for schema in engine.module.tables if knows_of(role, schema)]
    relations: list[Relation] = [
        *(Stored(schema) for schema in shown if schema.kind != "event"),
        *(Chunks(schema) for schema in shown if schema.spatial),
        Entities(),
        Events(with_audience=role.admin),
        *(_for_the_admin(engine) if role.admin else ()),
    ]
    return {fold(relation.name): relation for relation in sorted(relations, key=lambda relation: relation.name)}


def _for_the_admin(engine: Engine) -> list[Relation]:
    return [
        *(Stored(schema, _ADMIN_VIEWS[schema.name]) for schema in BUILTIN_TABLES if schema.name in _ADMIN_VIEWS),
        ArchivedEntities(),
        MemoryReport(lambda: table_memory(engine)),
        *admin_relations(engine),
    ]
