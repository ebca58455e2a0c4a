"""The running transaction's view of the world: the committed state under its own pending writes."""

import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, NoReturn

import numpy as np

from worldstore.catalog.catalog import Catalog
from worldstore.catalog.composition import unknown
from worldstore.changes.commit import RowChange
from worldstore.declare.arrow_form import Array
from worldstore.declare.builtin import BUILTIN_EVENTS
from worldstore.declare.marks import REGION_SHIFT
from worldstore.declare.module import Module
from worldstore.declare.row_codec import RowCodec
from worldstore.declare.schema import TableSchema
from worldstore.declare.types import Cell, Cells
from worldstore.engine.bell import Bell
from worldstore.engine.block import Block
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.engine.overlay import Overlay
from worldstore.engine.reducer import Reducer
from worldstore.engine.reducer_log import Lines
from worldstore.engine.rules import Rules
from worldstore.errors import Moved, NotFound
from worldstore.storage.state import State
from worldstore.tables.index import Index, Span
from worldstore.tables.row_map import ABSENT
from worldstore.tables.table import Table

UNTOUCHED: Any = object()
REGION_PROPERTY = "region_generation"


class Registry(dict[Any, Any]):
    """Finds what a class or a name stands for, or raises an error that names the nearest."""

    def __init__(self, noun: str, entries: dict[Any, Any]) -> None:
        super().__init__(entries)
        self._noun = noun

    def __missing__(self, wanted: object) -> NoReturn:
        raise unknown(self._noun, wanted, self)


class Extras:
    """What only some transactions need. Making it on demand keeps the others quick."""

    lines: Lines | None = None

    def __init__(self) -> None:
        self.seed: bytes | None = None
        self.random: random.Random | None = None
        self.emitted = 0
        self.unhandled: deque[Any] = deque()
        """Events whose hooks have yet to run."""
        self.addressed: list[tuple[int, TableSchema, Cells]] = []
        """The number and the cells of each event whose audience the commit is to fix."""
        self.reshaped: set[tuple[Table, int]] = set()
        """Components added to or removed from an entity, where `requires` or `forbids` names them."""
        self.despawned: list[int] = []
        """Kept only if some column restricts despawns."""
        self.loans: list[Block] = []
        self.hook_depth = 0
        self.leaving: set[tuple[Table, int]] = set()
        """Components whose `on_remove` hooks have been started, and that are still there."""
        self.half_done: Exception | None = None
        """What stopped an operation part of the way. The transaction cannot commit, even if the reducer caught it."""
        self.new_kinds: dict[Cells, int] = {}
        self.dt: float | None = None
        """Set in a scheduled run."""
        self.dispensable: list[RowChange] = []
        """If the net change is just this, it is not worth a commit."""


class WriteSet:
    """One serves every transaction in turn. Nothing in it reaches the state until the commit."""

    # Beyond 30 attributes, Python reads those of an instance's dict more slowly.
    __slots__ = (
        "add_hooks",
        "apart",
        "archived",
        "away",
        "bell",
        "caller",
        "catalog",
        "components",
        "connections",
        "counters",
        "departed",
        "dormant",
        "entities",
        "event_codecs",
        "events",
        "extras",
        "fetchers",
        "idempotency",
        "is_region",
        "kind_ids",
        "kinds",
        "module",
        "new_seed",
        "now",
        "offline",
        "open_transaction",
        "outbox",
        "owners",
        "packers",
        "parents",
        "parsed_templates",
        "peers",
        "players",
        "post_bell",
        "private_arguments",
        "private_outbox",
        "properties",
        "reducers",
        "remove_hooks",
        "rules",
        "schedules",
        "state",
        "tables",
        "task_bell",
        "tasks",
        "templates",
        "writes",
    )  # fmt: skip

    def __init__(
        self,
        module: Module,
        catalog: Catalog,
        state: State,
        new_seed: Callable[[], bytes],
        open_transaction: Callable[["WriteSet"], AbstractContextManager[Any]],
    ) -> None:
        self.open_transaction = open_transaction
        """Gives a `Transaction` for a hook, and ends it afterwards."""
        self.module = module
        self.catalog = catalog
        self.state = state
        self.new_seed = new_seed
        named = state.by_name
        declared = [named[schema.name] for schema in module.tables if schema.kind != "event"]
        by_name = {name: t for t in declared for name in (t.schema.cls, t.schema.name, t.schema.key) if name}
        self.tables: dict[Any, Table] = Registry("table", by_name)
        self.components: dict[Any, Table] = Registry("component", {k: t for k, t in by_name.items() if t.first_field})
        # Python is quicker at a plain dict, and at calling what is no attribute.
        self.fetchers = {name: (t, t.fetch) for name, t in self.components.items()}
        self.packers = {name: (t, t.pack_over) for name, t in self.components.items()}
        schemas = (*module.tables, *BUILTIN_EVENTS)
        events = {s.cls: RowCodec(s, catalog.static_data.cells) for s in schemas if s.kind == "event"}
        self.event_codecs: dict[Any, RowCodec] = Registry("event", events)
        self.entities, self.kinds, self.owners = named["_entities"], named["_kinds"], named["_owners"]
        self.counters, self.events, self.idempotency = named["_counters"], named["_events"], named["_idempotency"]
        self.templates, self.parents, self.offline = named["_templates"], named["_parents"], named["_offline"]
        self.properties, self.archived, self.dormant = named["_properties"], named["_archived"], named["_dormant"]
        self.away, self.players, self.connections = named["_away"], named["_players"], named["_connections"]
        self.schedules, self.private_arguments = named["_schedules"], named["_private_arguments"]
        self.outbox, self.private_outbox = named["_outbox"], named["_private_outbox"]
        self.departed, self.peers, self.apart = named["_departed"], named["_peers"], named["_apart"]
        self.is_region = module.is_region or self.properties.has(REGION_PROPERTY)
        """Once a world has been one, what it sends is never again delivered to itself."""
        self.rules = Rules(declared, self.parents)
        self.add_hooks = {self.components[cls]: hooks for cls, hooks in module.add_hooks.items()}
        self.remove_hooks = {self.components[cls]: hooks for cls, hooks in module.remove_hooks.items()}
        self.parsed_templates: dict[str, Any] = {}
        """Stored templates by definition hash, as far as they have been needed."""
        self.kind_ids: dict[Cells, int] = {}
        """The committed kinds, as far as they have been needed."""

        self.reducers: Callable[[], Mapping[str, Reducer]] = cache(
            lambda: {name: Reducer(schema, catalog.static_data.cells) for name, schema in module.reducers.items()}
        )
        """Those that can be scheduled. An engine puts its own here, and its own bells."""
        self.bell, self.task_bell, self.post_bell = Bell(), Bell(), Bell()
        self.tasks: Callable[[], Mapping[str, Reducer]] = cache(
            lambda: {name: Reducer(task.call, catalog.static_data.cells) for name, task in module.tasks.items()}
        )

        self.writes: dict[Table, dict[Cell, Cells | None] | Overlay] = {}
        self.caller = ADMIN_CALLER
        self.now = 0
        self.extras: Extras | None = None

    def more(self) -> Extras:
        if self.extras is None:
            self.extras = Extras()
        return self.extras

    def read(self, table: Table, key: Cell) -> Cells | None:
        if table in self.writes:
            cells: Cells | None = self.writes[table].get(key, UNTOUCHED)
            if cells is not UNTOUCHED:
                return cells
        return table.read(key)

    def has(self, table: Table, key: Cell) -> bool:
        """Unlike `read`, this never goes to disk."""
        if table in self.writes and (cells := self.writes[table].get(key, UNTOUCHED)) is not UNTOUCHED:
            return cells is not None
        return table.has(key)

    def write(self, table: Table, key: Cell, cells: Cells | None) -> None:
        if table in self.writes:
            self.writes[table][key] = cells
        else:
            self.writes[table] = {key: cells}

    def overlay(self, table: Table) -> Overlay:
        pending = self.writes.get(table, {})
        if isinstance(pending, dict):
            pending = self.writes[table] = Overlay(table, pending)
        return pending

    def entities_with(self, table: Table) -> Array:
        return self.overlay(table).entities() if table in self.writes else table.entities()

    def count(self, table: Table) -> int:
        return self.overlay(table).count() if table in self.writes else len(table)

    def contains_many(self, table: Table, entities: Array) -> Array:
        if table in self.writes:
            return self.overlay(table).contains_many(entities)
        return np.asarray(table.row_map.get_many(entities) != ABSENT)

    def gather(self, table: Table, entities: Array, fields: Sequence[int]) -> list[Array]:
        if table in self.writes:
            return self.overlay(table).gather(entities, fields)
        return table.gather(table.row_map.get_many(entities), fields)

    def entries(self, table: Table, index: Index, span: Span, *, reverse: bool = False) -> Iterator[Cells]:
        """The index's entries in `span`, in order. Finish with the iterator before the next write."""
        if table in self.writes:
            return self.overlay(table).scan(index, span, reverse=reverse)
        return index.scan(span, reverse=reverse)

    def scan(self, table: Table, index: Index, span: Span, *, reverse: bool = False) -> Iterator[Cell]:
        """The keys of `entries`."""
        return (entry[-1] for entry in self.entries(table, index, span, reverse=reverse))

    def counter(self, name: str) -> int:
        """The last value that the counter handed out."""
        cells = self.read(self.counters, name)
        return 0 if cells is None else int(cells[1])

    def set_counter(self, name: str, last: int) -> None:
        self.write(self.counters, name, (name, last))

    def check_live(self, entity: int) -> None:
        if self.read(self.entities, entity) is None:
            raise self.not_live(entity)

    def elsewhere(self, entity: int) -> int | None:
        """The region that it has left for. Of a stranger that has never been here, its birthplace knows."""
        if not self.is_region:
            return None
        if (cells := self.read(self.departed, entity)) is not None:
            return None if cells[0] is None else int(cells[0])
        config, born = self.module.config, entity >> REGION_SHIFT
        if born == config.region or any(
            self.has(each, entity) for each in (self.entities, self.archived, self.offline)
        ):
            return None
        return born if born in config.region_ids else None

    def check_here(self, entity: int) -> None:
        if self.is_region and self.elsewhere(entity) is not None:
            raise self.not_live(entity)

    def not_live(self, entity: int) -> NotFound:
        if (region := self.elsewhere(entity)) is not None:
            if self.has(self.archived, entity):
                return Moved("entity_in_transit", f"Entity {entity} is on its way to region {region}.", region, entity)
            return Moved("entity_moved", f"Entity {entity} is not in this region. Ask region {region}.", region, entity)
        if self.caller.admin and self.has(self.archived, entity):
            hint = "Bring it back with tx.revive, or read it in the table archived_entities."
            return NotFound("archived_entity", f"Entity {entity} is archived.", hint)
        cells = self.read(self.offline, entity)
        if cells is None or not self.caller.admin:
            return unknown_entity(entity)
        return NotFound("offline_entity", f"Entity {entity} is offline.", self.offline.unpack(cells).reason)

    def missing(self, table: Table, entity: int) -> NotFound:
        if self.read(self.entities, entity) is None:
            return self.not_live(entity)
        return NotFound("missing_component", f"Entity {entity} has no {table.schema.cls.__name__}.")

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Around an operation that cannot be checked before it starts to write."""
        try:
            yield
        except Exception as error:
            self.more().half_done = error
            raise


def unknown_entity(entity: int) -> NotFound:
    return NotFound("unknown_entity", f"There is no entity {entity if entity.bit_length() < 256 else 'of that id'}.")
