"""What needs no file: renames by mark, new tables, new columns with defaults, and wider types."""

from contextlib import suppress

from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.reflection import reflected_type
from worldstore.declare.stored import StoredTable
from worldstore.migrate.sheet import Column, Sheet, all_columns, same_shape
from worldstore.migrate.widening import Lossy, widened
from worldstore.migrate.workspace import Workspace, is_builtin

_SETTINGS = (
    *("primary_key", "indexes", "unique", "spatial", "space", "chunk_size"),
    *("durability", "history", "requires", "forbids"),
)


def before_files(space: Workspace) -> None:
    """What it cannot do is left as it is, for the files."""
    # The built-in tables come first, since opening any other reads them.
    for target in space.targets.values():
        if is_builtin(target.name):
            _align(space, target)
    _rename_tables(space)
    for target in space.targets.values():
        if not is_builtin(target.name):
            _align(space, target)
    for name in space.names():
        if name not in space.targets and name not in space.dormant:
            space.open(name)


def after_files(space: Workspace) -> None:
    """A declared table or column that a file dropped starts afresh."""
    for name, target in space.targets.items():
        if name not in space:
            space.create(target)
        elif name in space.sheets and space.sheets[name].touched:
            _align_columns(space, space.sheets[name], target)
    # Another component may now be the one that places an archived entity.
    if any(space.stored[name].spatial for name in space.opened_components()):
        for name in [name for name, target in space.targets.items() if target.spatial]:
            space.open(name)


def rivals(space: Workspace) -> list[tuple[str, str]]:
    """Each declared table that is there beside the one that it is marked as renamed from, and that one."""
    marks = ((name, old) for name in space.targets for old in space.plan.former.get(name, ()))
    return [(name, old) for name, old in marks if name in space and old in space and old not in space.targets]


def _rename_tables(space: Workspace) -> None:
    sources = space.plan.sources("", list(space.targets), space.names())
    moved = {name: space.take(old) for name, old in sources.items() if name != old}
    space.sheets |= moved
    for name, old in rivals(space):  # The mark came late, after a run without it.
        if not len(space.open(old)):
            space.take(old)
        elif not len(space.open(name)):
            space.sheets[name] = moved[name] = space.take(old)
    space.changes += [f"table {sheet.origin} is renamed to {name}" for name, sheet in moved.items()]


def _align(space: Workspace, target: StoredTable) -> None:
    name = target.name
    if name not in space:
        space.create(target)
        space.changes.append(f"{'built-in ' if is_builtin(name) else ''}table {name} is new")
    elif name in space.sheets or name in space.dormant or not same_shape(space.unopened[name], target):
        sheet = space.open(name)
        if sheet.origin in space.dormant:
            space.changes.append(f"table {name} is declared again, and its rows return")
        _align_columns(space, sheet, target)
        _note_settings(space, f"table {name}", sheet.shape, target, _SETTINGS)


def _note_settings(space: Workspace, subject: str, old: object, new: object, settings: tuple[str, ...]) -> None:
    for setting in settings:
        if (was := getattr(old, setting)) != (now := getattr(new, setting)):
            space.changes.append(f"{subject} had {setting} {was!r} and now has {now!r}")


def _align_columns(space: Workspace, sheet: Sheet, target: StoredTable) -> None:
    wanted, count = all_columns(target), len(sheet)
    sources = space.plan.sources(target.name, [column.name for column in wanted], sheet.columns)
    renamed = {old: name for name, old in sources.items() if name != old}
    sheet.columns = {renamed.get(old, old): column for old, column in sheet.columns.items()}
    space.changes += [f"column {target.name}.{old} is renamed to {name}" for old, name in renamed.items()]
    order = [column.name for column in wanted if column.name in sheet.columns]
    if not sheet.touched and order != [name for name in sheet.columns if name in order]:
        space.changes.append(f"the columns of {target.name} are in another order")
    taken = {name.lower() for name in sheet.columns}  # SQL ignores case.
    for declared in wanted:
        path, kind = f"{target.name}.{declared.name}", reflected_type(declared.type)
        if column := sheet.columns.get(declared.name):
            _widen(space, column, declared.type, path)
            if column.origin and not sheet.touched:
                _note_settings(space, f"column {path}", column.origin, declared, ("on_delete", "auto_increment"))
        elif path in space.plan.defaults and declared.name.lower() not in taken:
            cell = 0 if declared.auto_increment else space.plan.default(path, kind)
            sheet.columns[declared.name] = Column(declared.type, arrow_form.repeat(kind, cell, count))
            space.changes.append(f"column {path} is new")
        elif sheet.touched and not count:  # A file's loop over the rows never got to make it.
            sheet.columns[declared.name] = Column(declared.type, arrow_form.column_of(kind, []), written=True)


def _widen(space: Workspace, column: Column, stored_type: object, path: str) -> None:
    if column.type != stored_type:
        old, new = column.kind, reflected_type(stored_type)
        with suppress(Lossy):
            column.cells, column.type = widened(old, new, column.cells, path, space.plan), stored_type
            was, now = t.describe(old), t.describe(new)
            space.changes.append(f"column {path} is widened" + (f" from {was} to {now}" if was != now else ""))
