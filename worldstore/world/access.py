"""Calls and reads on behalf of one caller."""

from collections.abc import Iterable
from operator import itemgetter
from types import FunctionType
from typing import Any

from worldstore.engine.caller import Caller
from worldstore.errors import Error, StorageFailed, UsageError
from worldstore.world.calls import Call, Target, bind_all, check_calls, check_identified, check_target, split_call
from worldstore.world.description import describe
from worldstore.world.reader import Reader
from worldstore.world.redaction import redact
from worldstore.world.runtime import Runtime


class Access(Reader):
    """A world as one caller has it, with the permissions that they would have over HTTP. It is thread-safe."""

    def __init__(self, runtime: Runtime, caller: Caller, *, revocable: bool = False) -> None:
        """If it is `revocable`, it raises now and at each use while the caller is banned or their token revoked."""
        super().__init__(runtime.engine, runtime.sql, caller, runtime.history.event_files)
        self._runtime = runtime
        self._permitted = runtime.permitted[caller.rank]
        self._revocable = revocable and not caller.admin
        self._needs_check = self._revocable or caller.identity is None
        self._reader()

    def _reader(self) -> Caller:
        if self._revocable:
            registry = self._runtime.registry
            registry.refresh_if_shared()
            registry.check(self._caller.identity, self._caller.role)
        return self._caller

    def call(self, reducer: Target, /, **arguments: Any) -> Any:
        """Run a reducer as one transaction, and return its result once that is durable."""
        if self._needs_check:
            check_identified(self._reader())
        found, engine = self._permitted[check_target(reducer)], self._engine
        try:
            tx, result, _ = engine.call(found, found.bind(arguments), self._caller)
        except Error as error:
            redact(error, engine, self._caller)
            engine.wait_for_refusal()
            raise
        engine.wait_durable(tx)
        return result

    def call_many(self, calls: Iterable[Call], *, atomic: bool = False) -> list[Any]:
        """Run `(reducer, arguments)` pairs in order, and return their results once all are durable.

        Each call is a transaction, and one that fails has its `Error` in place of a result. With `atomic`, all are
        one transaction, and a failure is raised with its `index`.
        """
        if self._needs_check:
            check_identified(self._reader())
        check_calls(calls)
        engine = self._engine
        try:
            if atomic:
                bound = bind_all(self._permitted, calls, json=False)
                results = engine.call_together(bound, self._caller, None, batch=True)[1]
            else:
                results = self._call_each(calls)
        except Exception as error:
            if isinstance(error, Error):
                redact(error, engine, self._caller)
            engine.wait_for_refusal()
            raise
        engine.wait_durable(engine.last_tx)
        return results

    def _call_each(self, calls: Iterable[Any]) -> list[Any]:
        engine, caller = self._engine, self._caller
        done: list[tuple[int, Any]] = []
        # Any other iterable may use the world between two calls, so it is not read ahead.
        groups = [calls] if type(calls) is list and _are_plain_pairs(calls) else ([call] for call in calls)
        for group in groups:
            start = len(done)
            while left := range(len(done) - start, len(group)):
                try:
                    pairs = map(group.__getitem__, left) if group is calls else [split_call(group[0])]
                    engine.call_each(pairs, self._permitted, caller, done.append, json=False)
                except Error as error:
                    if isinstance(error, StorageFailed) or (isinstance(error, UsageError) and not engine.usable()):
                        raise
                    done.append((0, redact(error, engine, caller)))
        return [result for _, result in done]

    def schema(self) -> dict[str, Any]:
        """What `GET /v1/schema` gives."""
        return describe(self._engine, self._reader())


def _are_plain_pairs(calls: list[Any]) -> bool:
    """Whether `split_call` would leave each as it is. It tells without a loop in Python."""
    pairs = set(map(type, calls)) == {tuple} and set(map(len, calls)) == {2}
    return pairs and set(map(type, map(itemgetter(0), calls))) <= {str, FunctionType}
