"""How long each reducer takes. Only a sample of its runs is timed, and the others pay nothing for that."""

import asyncio
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any

from worldstore.engine.reducer import Reducer
from worldstore.server.latency import BOUNDS_SECONDS, Latency

ROUND_SECONDS = 0.25
SAMPLES_PER_ROUND = 16
"""Of each reducer. So every run of one that is seldom called is timed."""

_BOUNDS_SECONDS = (0.00001, 0.000025, 0.00005, *BOUNDS_SECONDS)


class ReducerTiming:
    """Make it on the event loop's thread. `reducers` gives those of the code that runs now."""

    def __init__(self, reducers: Callable[[], Mapping[str, Reducer]]) -> None:
        self._reducers = reducers
        self._latencies: dict[str, Latency] = {}
        self._start_round()

    def latencies(self, *, private: bool) -> dict[str, Latency]:
        """Of those that have run. The name of one that is not public is itself private."""
        shown = (name for name, reducer in self._reducers().items() if private or reducer.public)
        return {name: self._latencies[name] for name in sorted(shown) if name in self._latencies}

    def close(self) -> None:
        self._timer.cancel()
        for reducer in self._reducers().values():
            reducer.run = reducer.function

    def _start_round(self) -> None:
        for reducer in self._reducers().values():
            if reducer.run is reducer.function:
                reducer.run = self._timed(reducer)
        self._timer: asyncio.TimerHandle = asyncio.get_running_loop().call_later(ROUND_SECONDS, self._start_round)

    def _timed(self, reducer: Reducer) -> Callable[..., Any]:
        function, name, latencies, left = reducer.function, reducer.name, self._latencies, SAMPLES_PER_ROUND

        def timed(tx: object, /, **arguments: Any) -> Any:
            nonlocal left
            if not left:  # The engine keeps this one to the end of a pass of calls.
                return function(tx, **arguments)
            if not (left := left - 1):
                reducer.run = function
            started = perf_counter()
            try:
                return function(tx, **arguments)
            finally:
                seconds = perf_counter() - started
                (latencies.get(name) or latencies.setdefault(name, Latency(_BOUNDS_SECONDS))).add(seconds)

        return timed
