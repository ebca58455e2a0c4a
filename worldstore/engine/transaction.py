"""The API of a reducer."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, TypeVar, Unpack, cast, overload

from numpy.typing import NDArray

from worldstore.declare import rows
from worldstore.declare.archetypes import Part
from worldstore.declare.identity import Identity
from worldstore.declare.marks import Entity
from worldstore.declare.values import from_micros
from worldstore.engine import (
    blueprints,
    despawning,
    events,
    family,
    kinds,
    queries,
    records,
    reshaping,
    spawning,
    spawning_many,
)
from worldstore.engine.column_checks import as_entities, as_entity
from worldstore.engine.queries import Columns
from worldstore.engine.reducer_log import Level, Lines
from worldstore.engine.region_calls import RegionCalls
from worldstore.engine.spatial_queries import Entities, Named, Point
from worldstore.engine.spawn_request import Request, SpawnOptions
from worldstore.engine.table_view import TableReader, TableView
from worldstore.engine.write_set import UNTOUCHED, WriteSet
from worldstore.errors import UsageError

if TYPE_CHECKING:
    from worldstore.engine.placements.calls import ModelCalls

A = TypeVar("A", bound=rows.Component)
B = TypeVar("B", bound=rows.Component)
C = TypeVar("C", bound=rows.Component)
D = TypeVar("D", bound=rows.Component)
S = TypeVar("S", bound=rows.StaticTable)
T = TypeVar("T", bound=rows.Table | rows.Singleton)

Without: TypeAlias = Named | Sequence[Named]


class _Ended:
    def __getattr__(self, name: str) -> NoReturn:
        raise UsageError("transaction_ended", "This transaction has ended.", "Use a tx only inside its own reducer.")


ENDED = cast(WriteSet, _Ended())


class Transaction(RegionCalls):
    """Reads see this transaction's own writes. If the reducer raises, none of them happened."""

    __slots__ = ()

    @property
    def now(self) -> datetime:
        """The time of this transaction, in UTC. It is fixed, and never before that of an earlier one."""
        return from_micros(self._work.now)

    @property
    def caller(self) -> Identity:
        """Who made the call. `ws.ADMIN` for the admin and for embedded calls."""
        return cast(Identity, self._work.caller.identity)

    @property
    def random(self) -> random.Random:
        """Randomness from a seed that is logged with the commit, and that a client cannot predict."""
        extras = self._work.more()
        if extras.random is None:
            extras.seed = self._work.new_seed()
            extras.random = random.Random(extras.seed)
        return extras.random

    @property
    def models(self) -> "ModelCalls":
        """Placements, playback, sockets and attachments."""
        if not self._work.module.has_models:
            hint = "Put a .glb file in static_data/assets/<namespace>/models/."
            raise UsageError("no_models", "This world has no model assets.", hint)
        from worldstore.engine.placements.calls import ModelCalls

        return ModelCalls(self)

    def log(self, message: object, /, *, level: Level = "info", **fields: Any) -> None:
        """Write a line to the server's log when the transaction ends, whether or not it commits."""
        extras = self._work.more()
        if extras.lines is None:
            extras.lines = Lines(self._work.state.tx)
        extras.lines.add(level, message, fields)

    @overload
    def get(self, entity: int, component: type[A]) -> A: ...
    @overload
    def get(self, entity: int, component: str) -> Any: ...
    def get(self, entity: int, component: Named) -> Any:
        """The entity's component. Raises `NotFound`."""
        work = self._work
        try:
            table, fetch = work.fetchers[component]
        except KeyError:
            table = work.components[component]  # which raises
        if type(entity) is not int:
            entity = as_entity(entity)
        if table in work.writes and (cells := work.writes[table].get(entity, UNTOUCHED)) is not UNTOUCHED:
            row = None if cells is None else table.unpack(cells)
        else:
            row = fetch(entity)
        if row is None:
            raise work.missing(table, entity)
        return row

    @overload
    def find(self, entity: int, component: type[A]) -> A | None: ...
    @overload
    def find(self, entity: int, component: str) -> Any: ...
    def find(self, entity: int, component: Named) -> Any:
        """The entity's component, or `None` if there is no such component or entity."""
        table = self._work.components[component]
        cells = self._work.read(table, entity if type(entity) is int else as_entity(entity))
        return None if cells is None else table.unpack(cells)

    def has(self, entity: int, component: Named) -> bool:
        table = self._work.components[component]
        return self._work.read(table, entity if type(entity) is int else as_entity(entity)) is not None

    def exists(self, entity: int) -> bool:
        """Whether the entity is live."""
        return self._work.read(self._work.entities, as_entity(entity)) is not None

    def set(self, entity: int, row: rows.Component) -> None:
        """Replace the entity's component, or add it, with the defaults of any that it requires."""
        work = self._work
        try:
            table, pack_over = work.packers[type(row)]
        except KeyError:
            table = work.components[type(row)]
        if type(entity) is not int:
            entity = as_entity(entity)
        writes = work.writes
        if table not in writes:
            if (cells := pack_over(entity, row)) is not None:
                writes[table] = {entity: cells}
                return
        elif (before := writes[table].get(entity, UNTOUCHED)) is not None:
            cells = pack_over(entity, row) if before is UNTOUCHED else table.pack(row)
            if cells is not None:
                writes[table][entity] = cells
                return
        reshaping.add_component(work, table, entity, table.pack(row))

    def patch(self, entity: int, component: Named, /, **fields: Any) -> None:
        """Change some fields of a component that the entity has."""
        work = self._work
        table = work.components[component]
        if type(entity) is not int:
            entity = as_entity(entity)
        pending = work.writes.get(table)
        cells = UNTOUCHED if pending is None else pending.get(entity, UNTOUCHED)
        if cells is UNTOUCHED:
            cells = table.read(entity)
        if cells is None:
            raise work.missing(table, entity)
        if pending is None:
            work.writes[table] = {entity: table.patch(cells, fields)}
        else:
            pending[entity] = table.patch(cells, fields)

    def remove(self, entity: int, component: Named) -> bool:
        """Take a component from a live entity. Returns whether it had one."""
        work, entity = self._work, as_entity(entity)
        table = work.components[component]
        work.check_live(entity)
        return reshaping.remove_component(work, table, entity)

    def spawn(self, archetype: str | Part | None = None, *parts: Part, **options: Unpack[SpawnOptions]) -> Entity:
        """A new entity, and its children. `archetype` is `namespace:name`, or `namespace:name#variant`."""
        return cast(Entity, spawning.spawn(self._work, Request.of(archetype, parts, options)))

    def spawn_many(self, archetype: str | None, count: int, *parts: Part, **options: Unpack[SpawnOptions]) -> Entities:
        """The entities that `count` single spawns would make, without their children.

        `at`, `yaw`, `scale`, a fact, and a scalar field in a `ws.patch` may each have one value for every entity.
        """
        return spawning_many.spawn_many(self._work, Request.of(archetype, parts, options), count)

    def despawn(self, entity: int) -> None:
        """Remove an entity and its components, and apply the delete policies of the columns that name it."""
        despawning.despawn(self._work, as_entity(entity))

    def despawn_many(self, entities: Iterable[int] | NDArray[Any]) -> None:
        """Despawn entities. An id may appear more than once."""
        despawning.despawn_many(self._work, as_entities(entities))

    def archetype(self, entity: int) -> str | None:
        """The id of the archetype that the entity was spawned from."""
        return kinds.kind_of(self._work, as_entity(entity)).archetype

    def variant(self, entity: int) -> str | None:
        return kinds.kind_of(self._work, as_entity(entity)).variant

    def tags(self, entity: int) -> tuple[str, ...]:
        return kinds.kind_of(self._work, as_entity(entity)).tags

    def set_tags(self, entity: int, tags: Iterable[str]) -> None:
        kinds.set_tags(self._work, as_entity(entity), tags)

    def parent(self, entity: int) -> Entity | None:
        return cast("Entity | None", family.parent_of(self._work, as_entity(entity)))

    def children(self, entity: int) -> list[Entity]:
        """In id order."""
        return cast("list[Entity]", family.children_of(self._work, as_entity(entity)))

    def child(self, entity: int, name: str) -> Entity:
        """The child of that name. Raises `NotFound`."""
        return cast(Entity, family.child_named(self._work, as_entity(entity), name))

    def attach(self, child: int, parent: int, name: str | None = None) -> None:
        """From now on, despawning `parent` despawns `child`."""
        family.attach(self._work, as_entity(child), as_entity(parent), name)

    def detach(self, child: int) -> None:
        """Let the entity outlive its parent."""
        family.detach(self._work, as_entity(child))

    def record(self, entity: int) -> dict[str, Any]:
        """The entity's portable record, in JSON form: its archetype, and how it differs from that."""
        return records.to_json(records.capture(self._work, as_entity(entity)))

    def copy(self, entities: Iterable[int] | NDArray[Any]) -> dict[str, Any]:
        """A blueprint, in JSON form, of copyable entities and their children."""
        return blueprints.copy(self._work, as_entities(entities).tolist())

    def paste(
        self, blueprint: Mapping[str, Any], *, offset: Point | None = None, owner: str | None = None
    ) -> dict[int, Entity]:
        """Spawn a blueprint's entities, with their references to each other remapped. Gives each old id's new one."""
        return cast("dict[int, Entity]", blueprints.paste(self._work, blueprint, offset, owner))

    def owner(self, entity: int) -> Identity | None:
        work, entity = self._work, as_entity(entity)
        work.check_live(entity)
        cells = work.read(work.owners, entity)
        return None if cells is None else Identity(cells[0])

    def set_owner(self, entity: int, identity: str | None) -> None:
        work, entity = self._work, as_entity(entity)
        work.check_live(entity)
        work.write(work.owners, entity, None if identity is None else (str.__str__(Identity(identity)),))

    def emit(self, event: rows.Event, tags: Iterable[str] = ()) -> None:
        """Record an event. Its `on_event` hooks run in this transaction, once the reducer has returned."""
        events.emit(self._work, event, tags)

    # fmt: off
    @overload
    def query(self, a: type[A], /, *, without: Without = (), tag: str | None = None) -> list[tuple[Entity, A]]: ...
    @overload
    def query(
        self, a: type[A], b: type[B], /, *, without: Without = (), tag: str | None = None
    ) -> list[tuple[Entity, A, B]]: ...
    @overload
    def query(
        self, a: type[A], b: type[B], c: type[C], /, *, without: Without = (), tag: str | None = None
    ) -> list[tuple[Entity, A, B, C]]: ...
    @overload
    def query(
        self, a: type[A], b: type[B], c: type[C], d: type[D], /, *, without: Without = (), tag: str | None = None
    ) -> list[tuple[Entity, A, B, C, D]]: ...
    @overload
    def query(self, *components: Named, without: Without = (), tag: str | None = None) -> list[tuple[Any, ...]]: ...
    # fmt: on
    def query(self, *components: Named, without: Without = (), tag: str | None = None) -> list[Any]:
        """`(entity, *rows)` for each entity that has all of `components` and none of `without`, in id order."""
        return queries.query(self._work, components, without, tag)

    # fmt: off
    @overload
    def columns(
        self, a: Named, /, *, without: Without = (), tag: str | None = None
    ) -> tuple[Entities, Columns]: ...
    @overload
    def columns(
        self, a: Named, b: Named, /, *, without: Without = (), tag: str | None = None
    ) -> tuple[Entities, Columns, Columns]: ...
    @overload
    def columns(
        self, a: Named, b: Named, c: Named, /, *, without: Without = (), tag: str | None = None
    ) -> tuple[Entities, Columns, Columns, Columns]: ...
    @overload
    def columns(
        self, a: Named, b: Named, c: Named, d: Named, /, *, without: Without = (), tag: str | None = None
    ) -> tuple[Entities, Columns, Columns, Columns, Columns]: ...
    @overload
    def columns(self, *components: Named, without: Without = (), tag: str | None = None) -> tuple[Any, ...]: ...
    # fmt: on
    def columns(self, *components: Named, without: Without = (), tag: str | None = None) -> tuple[Any, ...]:
        """The entities of `query` as an array, then the aligned `Columns` of each component."""
        return queries.columns(self._work, components, without, tag)

    @overload
    def table(self, table: type[T]) -> TableView[T]: ...
    @overload
    def table(self, table: type[S]) -> TableReader[S, S]: ...
    @overload
    def table(self, table: type[A]) -> TableReader[A, tuple[Entity, A]]: ...
    @overload
    def table(self, table: str) -> TableView[Any]: ...
    def table(self, table: type[rows.Row] | str) -> TableReader[Any, Any]:
        """A table, a singleton, a static table or a component, to read by key or by index."""
        return TableView(self, self._work.tables[table])


@contextmanager
def open_transaction(work: WriteSet) -> Iterator[Transaction]:
    tx = Transaction(work)
    try:
        yield tx
    finally:
        tx._work = ENDED
