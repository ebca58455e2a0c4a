"""Fits rows from another time into a state: what would have happened to them meanwhile, happens now."""

import secrets
from collections.abc import Collection

from worldstore.catalog.catalog import Catalog
from worldstore.catalog.composition import check_complete, replaced
from worldstore.changes.commit import Commit
from worldstore.declare import types as t
from worldstore.declare.marks import OnDelete
from worldstore.declare.module import Module
from worldstore.engine import despawning
from worldstore.engine.column_checks import as_entities
from worldstore.engine.constraints import check_constraints
from worldstore.engine.net_change import net_change
from worldstore.engine.references import is_despawned, rows_naming
from worldstore.engine.transaction import open_transaction
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, InvalidArguments
from worldstore.storage.state import State
from worldstore.tables.table import Table


def settle(state: State, module: Module, catalog: Catalog, names: Collection[str]) -> None:
    """Change `state`, which is in the declared schema and not in use, after rows were put in the tables `names`.

    Rows of entities that are not live go, delete policies are applied, and missing required components and singleton
    rows are added. No hook runs, and `state.tx` stays. If that cannot be done, it raises `ConstraintViolation`, and the
    state is of no further use.
    """
    tables = [state.by_name[name] for name in names]
    for step in (_drop_strays, _apply_policies, _add_missing):
        work = WriteSet(module, catalog, state, lambda: secrets.token_bytes(16), open_transaction)
        work.now, work.add_hooks, work.remove_hooks = state.time, {}, {}
        step(work, tables)
        check_constraints(work, final=True)
        rows, columns = net_change(work)
        state.apply(Commit(state.tx, state.time, work.caller.logged, "", {}, module.code_hash, rows, None, columns))


def _drop_strays(work: WriteSet, tables: list[Table]) -> None:
    for table in (table for table in tables if table.first_field):
        entities = table.entities()
        if len(strays := entities[~work.contains_many(work.entities, entities)]):
            table.delete_many(strays)


def _apply_policies(work: WriteSet, tables: list[Table]) -> None:
    doomed, stuck = set(), []
    for rule in (rule for rule in work.rules.references if rule.table in tables):
        table = rule.table
        named = set(table.gather(range(len(table)), [rule.field])[0].tolist()) - {None}
        for target, key in rows_naming(work, rule, sorted(entity for entity in named if is_despawned(work, entity))):
            if rule.policy is OnDelete.CASCADE and table.first_field:
                doomed.add(key)
            elif rule.policy is OnDelete.CASCADE:
                work.write(table, key, None)
            elif isinstance(table.schema.fields[rule.field].type, t.OptionalType):
                work.write(table, key, replaced(work.read(table, key) or (), {rule.field: None}))
            else:
                stuck.append((rule, key, target))
    if doomed:
        despawning.despawn_many(work, as_entities(doomed))
    for rule, key, target in stuck:
        if work.read(rule.table, key) is not None:
            message = f"{rule} of row {key!r} names entity {target}, which was despawned meanwhile."
            raise ConstraintViolation("dangling_reference", message)


def _add_missing(work: WriteSet, tables: list[Table]) -> None:
    composer = work.catalog.composer
    for table in (table for table in tables if table.schema.kind == "singleton" and not len(table)):
        work.write(table, (), table.pack(table.schema.cls()))
    for table in work.rules.components:
        needed = [work.components[schema.cls] for schema in composer.closure(table.schema)]
        for other in needed[1:] if any(member in tables for member in needed) else ():
            entities = table.entities()
            for entity in entities[~work.contains_many(other, entities)].tolist():
                cells = composer.defaults(other.schema)
                try:
                    check_complete({other.schema: cells})
                except InvalidArguments as error:
                    message = f"Entity {entity} has {table.schema.name}, which requires {other.schema.name}. {error}"
                    raise ConstraintViolation("required_component", message) from None
                work.write(other, entity, cells)
