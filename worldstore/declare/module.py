"""A whole world's declarations, gathered and checked."""

import copy
import hashlib
import inspect
import marshal
import os
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from worldstore.declare import rows
from worldstore.declare import types as t
from worldstore.declare.archetypes import Archetype
from worldstore.declare.audiences import with_audiences
from worldstore.declare.builtin import BUILTIN_EVENTS
from worldstore.declare.config import check_config
from worldstore.declare.lazy_annotations import signature_of
from worldstore.declare.migration_files import list_migrations
from worldstore.declare.model_tables import MODEL_TABLES, has_model_folders
from worldstore.declare.placements import PLACEMENT_COMPONENTS
from worldstore.declare.problems import Problems
from worldstore.declare.reducers import Role, roles_of
from worldstore.declare.schema import TableSchema
from worldstore.declare.signatures import ReducerSchema, build_reducer, check_arity, check_synchronous
from worldstore.declare.table_builder import TABLE_BASES, TableBuilder, component_key
from worldstore.declare.tasks import TaskSchema, build_task
from worldstore.errors import NotFound, quote

RESERVED_TABLES = (
    *("entities", "entity_parents", "offline_entities", "archived_entities", "entity_owners", "table_memory"),
    *(
        "events",
        "schedules",
        "transactions",
        "failures",
        "connections",
        "players",
        "tasks",
        "outbox",
        "departed_entities",
    ),
)
RESERVED_EVENTS = tuple(event.name for event in BUILTIN_EVENTS)
_ADD_ON = (*MODEL_TABLES, *PLACEMENT_COMPONENTS)


class Module:
    """A world made of plain Python objects.

    `declarations` are classes, decorated functions, archetypes, Python modules that hold those, or lists of them.
    `static_data` is the folder of the CSV files, `migrations` that of the numbered migrations, and `settings` are the
    keys of `world.toml`. Anything wrong raises `InvalidWorld`, with every problem found. The attributes are the
    engine's own, and may change.
    """

    def __init__(
        self,
        *declarations: Any,
        static_data: str | os.PathLike[str] | None = None,
        migrations: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self.config = check_config(settings)
        self.folder: Path | None = None
        self.is_region = False
        """Whether it is one region of a cluster, and not the whole world."""
        self.static_data = None if static_data is None else Path(static_data)
        self.tables: list[TableSchema] = []
        """Every declared class, events too, in order of name."""
        self.reducers: dict[str, ReducerSchema] = {}
        self.tasks: dict[str, TaskSchema] = {}
        self.init_hooks: list[Callable[..., Any]] = []
        self.connect_hooks: list[Callable[..., Any]] = []
        self.disconnect_hooks: list[Callable[..., Any]] = []
        self.arrive_hooks: list[Callable[..., Any]] = []
        self.archive_policies: list[Callable[..., Any]] = []
        self.event_hooks: dict[type, list[Callable[..., Any]]] = {}
        self.add_hooks: dict[type, list[Callable[..., Any]]] = {}
        self.remove_hooks: dict[type, list[Callable[..., Any]]] = {}
        self.conditions: dict[str, ReducerSchema] = {}
        self.facts: dict[str, Callable[..., Any]] = {}
        self.archetype_sources: list[Callable[..., Any] | Archetype] = []

        problems = Problems()
        found = list(dict.fromkeys(_flatten(declarations, problems)))
        classes = [item for item in found if isinstance(item, type)]
        self.has_models = has_model_folders(self.static_data)
        """Whether the add-on for model assets is on."""
        if not self.has_models:
            names = self._add_tables(classes, without := Problems())
            self.has_models = "models" not in names and self._names_models()
            problems.found += () if self.has_models else without.found
        if self.has_models:
            classes += [cls for cls in _ADD_ON if cls not in classes]
            names = self._add_tables(classes, problems)
        for item in found:
            if isinstance(item, Archetype):
                self.archetype_sources.append(item)
            for role in roles_of(item):
                self._add_function(item, role, names, problems)
        self._check_references(classes, problems)
        self._check_requirements(problems)
        self._check_renames(problems)
        self.migrations = [] if migrations is None else list_migrations(Path(migrations), problems.found)
        problems.raise_if_any()
        self.code_hash = _bytecode_hash(found)

    def as_region(self, region: int) -> "Module":
        if region not in (known := self.config.region_ids):
            raise NotFound("unknown_region", f"There is no region {quote(region)}.", f"The regions are {known}.")
        module = copy.copy(self)
        module.config, module.is_region = self.config.model_copy(update={"region": region}), True
        return module

    def fields(self) -> Iterator[tuple[Any, t.Field]]:
        """Every column, and every parameter of a reducer or a task, with its class or function."""
        yield from ((table.cls, field) for table in self.tables for field in table.fields)
        calls = (*self.reducers.values(), *(task.call for task in self.tasks.values()))
        yield from ((call.function, field) for call in calls for field in call.parameters)

    def _names_models(self) -> bool:
        """A `ws.ModelId` column asks for the add-on, so that a missing model is reported where it is named."""
        kinds = (kind for table in self.tables for field in table.fields for kind in t.walk(field.type))
        return any(isinstance(kind, t.RefType) and kind.table == "models" for kind in kinds)

    def _add_tables(self, classes: Sequence[type], problems: Problems) -> dict[str, type]:
        names: dict[str, type] = {cls.__name__: cls for cls in classes}
        declared: list[Any] = [cls for cls in classes if issubclass(cls, TABLE_BASES)]
        declared.sort(key=lambda cls: (rows.snake_case(cls.__name__), cls not in _ADD_ON))
        claimed: dict[str, type] = {}
        for cls in declared:
            name = rows.snake_case(cls.__name__)
            if not issubclass(cls, rows.Event) and (
                name.removesuffix("_changes") in RESERVED_TABLES or name.startswith("_")
            ):
                problems.add(cls, "reserved_name", f"The table name {name!r} is built in.", "Rename the class.")
            if issubclass(cls, rows.Event) and name in RESERVED_EVENTS:
                problems.add(cls, "reserved_name", f"The event name {name!r} is built in.", "Rename the class.")
            claims = [name, f"{name}_chunks"] if "spatial" in cls.__declaration__.options else [name]
            claims += [] if issubclass(cls, rows.Event | rows.StaticTable) else [f"{name}_changes"]
            for claim in [*claims, component_key(cls, self.config)] if issubclass(cls, rows.Component) else claims:
                if (other := claimed.setdefault(claim, cls)) is not cls:
                    message = f"The name {claim!r} is taken by {other.__module__}.{other.__name__}."
                    repair = "Rename one of them."
                    if other in _ADD_ON:
                        message, repair = (
                            f"The name {claim!r} is built in, in a world with models.",
                            "Rename the class.",
                        )
                    problems.add(cls, "duplicate_name", message, repair)
                    break
        names |= claimed
        built = (TableBuilder(cls, names, self.config, problems).build() for cls in declared)
        self.tables = with_audiences([schema for schema in built if schema], names, problems)
        return names

    def _add_function(self, function: Any, role: Role, names: dict[str, type], problems: Problems) -> None:
        if role.kind == "reducer":
            reducer = build_reducer(function, role.options, names, problems)
            if reducer.name.startswith("world."):
                problems.add(function, "reserved_name", "Names that start with 'world.' are built in.")
            elif (other := self.reducers.setdefault(reducer.name, reducer)) is not reducer:
                message = f"The name {reducer.name!r} is taken by a reducer in {other.function.__module__}."
                problems.add(function, "duplicate_name", message, "Rename one, or give it name=.")
        elif role.kind == "task":
            task = build_task(function, role.options, names, problems)
            if self.tasks.setdefault(task.call.name, task) is not task:
                problems.add(function, "duplicate_name", "Another task has this name.", "Rename one, or give it name=.")
        elif role.kind == "archetypes":
            check_arity(function, ("data",), problems)
            self.archetype_sources.append(function)
        elif role.kind == "condition":
            if (
                self.conditions.setdefault(function.__name__, build_reducer(function, {}, names, problems)).function
                is not function
            ):
                problems.add(function, "duplicate_name", "Another condition has this name.", "Rename one of them.")
        elif role.kind == "fact":
            check_synchronous(function, problems)
            check_arity(function, ("spawn",), problems)
            if self.facts.setdefault(function.__name__, function) is not function:
                problems.add(function, "duplicate_name", "Another fact has this name.", "Rename one of them.")
        else:
            self._add_hook(function, role, names, problems)

    def _add_hook(self, function: Any, role: Role, names: dict[str, type], problems: Problems) -> None:
        check_synchronous(function, problems)
        plain = {"on_init": self.init_hooks, "on_connect": self.connect_hooks, "on_disconnect": self.disconnect_hooks}
        if role.kind in plain:
            check_arity(function, ("tx",), problems)
            plain[role.kind].append(function)
            return
        if role.kind == "on_arrive":
            check_arity(function, ("tx", "entity", "source"), problems)
            self.arrive_hooks.append(function)
            return
        if role.kind == "archive_policy":
            check_arity(function, ("tx", "excess_bytes"), problems)
            self.archive_policies.append(function)
            return
        cls, noun = role.options["cls"], "event" if role.kind == "on_event" else "component"
        if cls not in names.values():
            problems.add(function, f"unknown_{noun}", f"{cls.__name__} is not among the {noun}s of this world.")
        hook = function
        if role.kind == "on_event":
            check_arity(function, ("tx", "event"), problems)
        elif len(signature_of(function).parameters) == 2:
            hook = partial(_without_row, function)
        else:
            check_arity(function, ("tx", "entity", "row"), problems)
        hooks = {"on_event": self.event_hooks, "on_add": self.add_hooks, "on_remove": self.remove_hooks}
        hooks[role.kind].setdefault(cls, []).append(hook)

    def _check_references(self, classes: Sequence[type], problems: Problems) -> None:
        static = {rows.snake_case(cls.__name__) for cls in classes if issubclass(cls, rows.StaticTable)}
        for owner, field in self.fields():
            for kind in t.walk(field.type):
                if isinstance(kind, t.RefType) and kind.table not in static:
                    message = f"It refers to {kind.table}, which is not a static table of this world."
                    repair = (
                        "Put a model in static_data/assets/<namespace>/models/." if kind.table == "models" else None
                    )
                    problems.add(owner, "unknown_table", message, repair, field=field.name)

    def _check_renames(self, problems: Problems) -> None:
        claimed: dict[str, TableSchema] = {}
        for table in self.tables:
            for old in table.renamed_from:
                if old == table.name:
                    problems.add(table.cls, "invalid_option", "It is marked as renamed from its own name.")
                elif (other := claimed.setdefault(old, table)) is not table:
                    problems.add(table.cls, "invalid_option", f"{other.cls.__name__} is also renamed from {old!r}.")

    def _check_requirements(self, problems: Problems) -> None:
        schemas = {table.cls: table for table in self.tables}
        for table in self.tables:
            needed = [table]
            for member in needed:
                needed += [schemas[cls] for cls in member.requires if cls in schemas and schemas[cls] not in needed]
            clashes = [(one, other) for one in needed for other in needed if other.cls in one.forbids]
            for one, other in clashes[:1]:
                message = f"No entity can have it: it needs {other.cls.__name__}, which {one.cls.__name__} forbids."
                problems.add(table.cls, "invalid_option", message)


def _without_row(hook: Callable[..., Any], tx: object, entity: int, row: object) -> None:
    hook(tx, entity)


def _is_declaration(value: object) -> bool:
    if isinstance(value, type):
        return issubclass(value, rows.Row) and value.__module__ != rows.__name__
    return isinstance(value, Archetype) or (callable(value) and bool(roles_of(value)))


def _flatten(declarations: Iterable[Any], problems: Problems) -> Iterator[Any]:
    for item in declarations:
        if isinstance(item, types.ModuleType):
            yield from filter(_is_declaration, vars(item).values())
        elif isinstance(item, list | tuple):
            yield from _flatten(item, problems)
        elif _is_declaration(item):
            yield item
        else:
            repair = "Decorate it with @ws.reducer." if inspect.isfunction(item) else None
            problems.add(item, "invalid_declaration", f"{quote(item)} is not something a world declares.", repair)


def _bytecode_hash(declarations: Sequence[Any]) -> bytes:
    functions = [inspect.unwrap(item) for item in declarations if roles_of(item)]
    code = [marshal.dumps(function.__code__, 2) for function in functions if inspect.isfunction(function)]
    return hashlib.sha256(b"".join(code)).digest()[:8]
