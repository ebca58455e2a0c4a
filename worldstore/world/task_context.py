"""What a task is given."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from worldstore.engine.task_desk import Attempt

if TYPE_CHECKING:
    import pyarrow as pa

Params: TypeAlias = Sequence[Any] | Mapping[str, Any] | None


class TaskContext:
    """The first argument of a task."""

    def __init__(self, attempt: Attempt, query: Callable[[str, Params], Awaitable["pa.Table"]]) -> None:
        self.id: int = attempt.entry.id
        self.attempt: int = attempt.entry.failures + 1
        """It counts from 1. One that a crash or a stop cut short is not counted."""
        self.key: str = attempt.key
        """The same for every attempt at this task, and for no other. Pass it to a service as an idempotency key."""
        self._query = query

    async def sql(self, query: str, params: Params = None) -> "pa.Table":
        """Run one read-only statement, as the admin, over the world as it is now."""
        return await self._query(query, params)
