"""Puts a state through one plan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from worldstore.declare.migration_files import MigrationFile
from worldstore.declare.values import StaticKeys
from worldstore.migrate import automatic, checks, differences
from worldstore.migrate.archetypes import update_archetypes
from worldstore.migrate.counters import carry_counters
from worldstore.migrate.files import run_files
from worldstore.migrate.plan import Plan
from worldstore.migrate.retiring import retire_undeclared
from worldstore.migrate.sheet import ENTITY_ID, all_columns, batches
from worldstore.migrate.workspace import Workspace, is_builtin
from worldstore.storage.state import State, StateMaker

BATCH_ROWS = 1 << 18


@dataclass(frozen=True)
class Applied:
    state: State
    changes: list[str]
    warnings: list[str]
    renames: dict[str, str]
    """As in `MigrationRow`."""
    returned: set[str]
    """The tables that were dormant, whose references are yet to be settled."""


def apply(
    source: State, plan: Plan, files: Sequence[MigrationFile], empty_state: StateMaker, keys: StaticKeys
) -> Applied:
    """Gives a new state, or raises `Refused` or `MigrationFailed`. `source` stays as it is."""
    space = Workspace(source, plan)
    differences.check_same_lineage(space)
    automatic.before_files(space)
    if plan.files:
        run_files(space, [file for file in files if file.name in plan.files])
    automatic.after_files(space)
    differences.check_none_left(space)
    carry_counters(space)
    checks.check_storable(space)
    checks.check_static_keys(space, keys)
    retire_undeclared(space)
    update_archetypes(space)
    returned = {name for name, sheet in space.sheets.items() if name in space.targets and sheet.origin in space.dormant}
    return Applied(_fill(empty_state(plan.schema), space), space.changes, space.warnings, _renames(space), returned)


def _fill(state: State, space: Workspace) -> State:
    for name, target in space.targets.items():
        table, sheet = state.by_name[name], space.sheets.get(name)
        if sheet is None:
            parts = batches(space.source.by_name[name], BATCH_ROWS)
        else:
            if target.kind == "component" and not is_builtin(name) and len(space.live) < len(space.entities):
                sheet.keep(np.isin(sheet[ENTITY_ID], space.live))
            parts = iter([[sheet[column.name] for column in all_columns(target)]])
        for arrays in (arrays for arrays in parts if len(arrays[0])):
            table.insert_many(arrays[0] if table.first_field else None, arrays[table.first_field :])
    state.tx, state.time = space.source.tx, space.source.time
    return state


def _renames(space: Workspace) -> dict[str, str]:
    found = {}
    for name, sheet in space.sheets.items():
        if sheet.origin and sheet.origin != name:
            found[name] = sheet.origin
        for old, new in sheet.renamed_columns().items():
            if old != new:
                found[f"{name}.{new}"] = f"{sheet.origin}.{old}"
    return found
