"""A query over the regions: plan it, ask those that it needs, and finish it in a sandbox."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import pyarrow as pa

from worldstore.declare.config import Limits
from worldstore.engine.caller import Caller
from worldstore.engine.regions.asking import Ask, Request, ask_all, in_region
from worldstore.errors import Busy, Error, NotFound, QueryError
from worldstore.sql import parsing
from worldstore.sql.checked_sandbox import CheckedSandbox
from worldstore.sql.fetching import fetch
from worldstore.sql.parameters import check_parameters
from worldstore.sql.queries import Params
from worldstore.sql.regional.gathered_relation import Gathered
from worldstore.sql.regional.messages import Catalog, Scan, Scanned
from worldstore.sql.regional.pushdown import HERE, Mention, Pushdown, Statement, Wanted, scan_of
from worldstore.sql.regional.result import ClusterRows
from worldstore.sql.tree import fold

MAX_CATALOGS = 64
MAX_ROUNDS = 3
"""Of asking for rows, which may grow meanwhile."""

Scans: TypeAlias = dict[int, dict[str, Scan]]
"""By region, and then by table."""


class _Stale(Exception):
    """The query was planned for other tables than a region has."""

    def __init__(self, region: int | None = None) -> None:
        self.region = region


class _Known:
    def __init__(self, region: int, catalog: Catalog) -> None:
        self.region, self.digest = region, catalog.digest
        self.relations = {fold(shape.name): Gathered(shape) for shape in catalog.shapes}


class ClusterSql:
    """Any number of threads may query at once. It needs none of the world's code."""

    def __init__(self, regions: Sequence[int], ask: Ask, limits: Limits) -> None:
        self._regions, self._ask, self._limits = sorted(regions), ask, limits
        self._sandbox = CheckedSandbox(limits)
        self._known: dict[Hashable, _Known] = {}

    def query(self, sql: str, params: Params, caller: Caller) -> ClusterRows:
        self._sandbox.check_open()
        parsing.check_text(sql, self._limits.sql_characters)
        key = caller.rank, caller.identity is None
        first = None
        if (known := self._known.get(key)) is not None:
            try:
                return self._query(sql, params, caller, known, fresh=False)
            except _Stale as stale:
                first = known.region if stale.region is None else stale.region
        if len(self._known) >= MAX_CATALOGS:
            self._known = {}
        known = self._known[key] = self._learn(caller, first)
        try:
            return self._query(sql, params, caller, known, fresh=True)
        except _Stale as stale:
            message = f"Regions {known.region} and {stale.region} have different tables or columns."
            raise Busy("other_schema", message, "Try again when both run the same code.") from None

    def close(self) -> None:
        self._sandbox.close()

    def _learn(self, caller: Caller, first: int | None) -> _Known:
        """From any region that answers, since the query may not need the others."""
        failures = []
        for region in sorted(self._regions, key=lambda region: region != first):
            reply = self._ask({region: Request("catalog", caller)})[region]
            if not isinstance(reply, Error):
                return _Known(region, reply)
            failures.append(in_region(region, reply))
        raise failures[0]

    def _query(self, sql: str, params: Params, caller: Caller, known: _Known, *, fresh: bool) -> ClusterRows:
        places, as_written = self._sandbox.inspect(sql, known.relations, admin=caller.admin)
        pushdown = Pushdown(places, known.relations, admin=caller.admin)
        try:
            plan = pushdown.plan(as_written=as_written)
        except NotFound:
            if fresh:
                raise
            raise _Stale from None
        parameters = check_parameters(plan, params)
        wanted = [pushdown.wanted(read) for read in plan.reads]
        pushed = {new: parameters[old] for old, new in pushdown.parameter_names.items()}
        scans = self._scans(wanted, pushed, known.region if fresh else None)
        replies = self._gather(scans, lambda each, size: Request("scan", caller, known.digest, each, size))
        parts: dict[str, dict[int, pa.Table]] = {each.relation.name: {} for each in wanted}
        for region, reply in replies.items():
            for name, stream in zip(scans[region], reply.tables or (), strict=True):
                parts[name][region] = pa.ipc.open_stream(stream).read_all()
        with self._sandbox.translating(known.relations, [each.relation for each in wanted]) as connection:
            for each in wanted:
                name = each.relation.name
                self._sandbox.register(connection, name, each.relation.union(parts[name], each.columns))
            for relation in plan.listed:
                self._sandbox.register(connection, relation.name, relation.empty())
            table, types = fetch(connection, sql, parameters, self._limits)
        return ClusterRows({region: reply.tx for region, reply in replies.items()}, table, types)

    def _scans(self, wanted: Sequence[Wanted], parameters: Mapping[str, Any], answering: int | None) -> Scans:
        """`answering` is a region that has just given its catalog."""
        scans: Scans = {}
        for each in (each for each in wanted if each.relation.region_column):
            chosen = [self._choose(mention, parameters) for mention in each.mentions]
            written: dict[tuple[int, ...], tuple[Statement, str | None]] = {}
            for region in self._regions:
                if mentions := tuple(at for at, regions in enumerate(chosen) if region in regions):
                    written[mentions] = written.get(mentions) or each.statements(mentions)
                    scan = scan_of(*written[mentions], {**parameters, HERE: region})
                    scans.setdefault(region, {})[each.relation.name] = scan
        if (source := min(scans, default=answering)) is None:
            raise _Stale  # No scan would show that the catalog is still right.
        for each in (each for each in wanted if each.mentions and not each.relation.region_column):
            scan = scan_of(*each.statements(range(len(each.mentions))), parameters)
            scans.setdefault(source, {})[each.relation.name] = scan
        return dict(sorted(scans.items()))

    def _choose(self, mention: Mention, parameters: Mapping[str, Any]) -> set[int]:
        if (choice := mention.choice(self._regions)) is not None:
            # A condition that fails is for the query itself to report.
            with suppress(QueryError), self._sandbox.translating({}) as connection:
                values = {name: parameters[name] for name in choice.parameters}
                return {region for (region,) in connection.sql(choice.sql, params=values or None).fetchall()}
        return set(self._regions)

    def _gather(self, scans: Scans, request: Callable[[list[Scan], int], Request]) -> dict[int, Scanned]:
        """No more than the limit is ever sent. Each region gets an even share, and then what the others left."""
        limit, replies = self._limits.sql_gathered_bytes, dict[int, Scanned]()
        needs = dict.fromkeys(scans, 0)
        for _ in range(MAX_ROUNDS):
            if not needs or (spare := limit - sum(reply.size_bytes for reply in replies.values())) < 0:
                break
            share = spare // len(needs)
            asked = {region: request(list(scans[region].values()), size + share) for region, size in needs.items()}
            for region, reply in ask_all(self._ask, asked).items():
                if isinstance(reply, Catalog):
                    raise _Stale(region)
                replies[region] = reply
            needs = {region: reply.size_bytes for region, reply in replies.items() if reply.tables is None}
        if needs:
            message = f"The query needs more than {limit} bytes of the regions' rows."
            hint = "Filter its tables, select fewer columns, query an export, or raise limits.sql_gathered_bytes."
            raise QueryError("too_much_to_gather", message, hint)
        if len({reply.generation for reply in replies.values()}) > 1:
            hint = "If a restore of the cluster was cut short, run it again."
            raise Busy("other_generation", "The regions do not all come from the same restore.", hint)
        return replies
