"""The part of a reducer's API that concerns tasks."""

from collections.abc import Callable, Mapping
from typing import Any

from worldstore.engine import tasks
from worldstore.engine.schedule_calls import ScheduleCalls
from worldstore.errors import InvalidArguments


class TaskCalls(ScheduleCalls):
    __slots__ = ()

    def enqueue(
        self,
        task: str | Callable[..., Any],
        args: Mapping[str, Any] | None = None,
        *,
        then: str | Callable[..., Any] | None = None,
        otherwise: str | Callable[..., Any] | None = None,
        then_args: Mapping[str, Any] | None = None,
    ) -> int:
        """Run a task once this transaction is durable. Gives its id.

        The reducer `then` gets its `result`, or `otherwise` its last `error`. Each runs as the admin, and also gets
        those of `args` and `then_args` that it has parameters for.
        """
        try:
            return tasks.enqueue(self._work, task, args, then, otherwise, then_args)
        except InvalidArguments as error:  # What it quotes may have come from any row.
            raise error._quoting("_outbox", "The arguments of a task do not fit.") from None

    def pending_tasks(self, task: str | Callable[..., Any]) -> list[int]:
        """The ids of a task's runs that are waiting or under way, in order of due time. Dead ones are left out."""
        return tasks.pending(self._work, task)

    def cancel_task(self, id: int) -> bool:
        """Drop a task, pending or dead, so that no result of it is applied. Returns whether there was one."""
        return tasks.cancel(self._work, id)
