"""Enqueueing, retrying and cancelling tasks."""

from collections.abc import Mapping
from typing import Any

import msgspec

from worldstore.catalog.composition import unknown
from worldstore.declare.values import wrong_type
from worldstore.engine import outbox, schedules
from worldstore.engine.outbox import Entry
from worldstore.engine.read_options import is_whole
from worldstore.engine.reducer import Reducer
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, InvalidArguments, NotFound, quote, suggest

RESULT, ERROR = "result", "error"
"""The parameters in which `then` and `otherwise` get the outcome."""


def enqueue(work: WriteSet, target: Any, arguments: Any, then: Any, otherwise: Any, then_arguments: Any) -> int:
    task = _task(work, target)
    given = task.bind({} if arguments is None else arguments)[0]  # with its defaults, which `then` may take too
    more = {} if then_arguments is None else then_arguments
    if not isinstance(more, Mapping):
        raise wrong_type("named arguments", more).as_error(InvalidArguments, "then_args")
    named = ((RESULT, then), (ERROR, otherwise))
    followers = {outcome: schedules.find_reducer(work, each) for outcome, each in named if each is not None}
    more_json: dict[str, Any] = {}
    for outcome, reducer in followers.items():
        more_json |= check_follower(reducer, outcome, given, more)
    for name in (name for name in more if name not in more_json):
        hint = suggest(name, (field.name for reducer in followers.values() for field in reducer.schema.parameters))
        raise InvalidArguments(
            "unknown_argument", f"Neither then nor otherwise takes {quote(name)} of then_args.", hint
        )
    texts = [msgspec.json.encode(each).decode() for each in (task.arguments_to_json(given), more_json)]
    outbox.check_size(work, f"The arguments of {task.name}", *texts)
    outbox.check_room(work)
    entry = outbox.new_entry(work, task.name, work.now, task.name)._replace(
        then=followers[RESULT].name if RESULT in followers else None,
        otherwise=followers[ERROR].name if ERROR in followers else None,
        private=not all(each.schema.history for each in (task, *followers.values())),
        arguments=texts[0],
        then_arguments=texts[1],
    )
    outbox.write(work, entry)
    work.task_bell.ring()
    return entry.id


def pending(work: WriteSet, target: Any) -> list[int]:
    return [id for _, id in outbox.queue(work, _task(work, target).name)]


def retry(work: WriteSet, id: int | None, task: str | None, *, rerun: bool) -> int:
    """Gives how many dead tasks are pending again."""
    if id is None:
        entries = [_find(work, id) for _, id in list(outbox.queue(work, outbox.DEAD))]
    elif (entries := [_find(work, id)])[0].lane != outbox.DEAD:
        raise ConstraintViolation("task_not_dead", f"Task {id} is still pending.")
    entries = [entry for entry in entries if task in (None, entry.target)]
    if task is not None and not entries:
        _task(work, task)
    for entry in entries:
        result = None if rerun else entry.result
        outbox.write(work, entry._replace(lane=entry.target, due=work.now, failures=0, error=None, result=result))
    work.task_bell.ring()
    return len(entries)


def cancel(work: WriteSet, id: Any) -> bool:
    if not is_whole(id):
        raise InvalidArguments("wrong_type", f"A task is given by its id, not {quote(id)}.")
    entry = outbox.read(work, int(id))
    if entry is None or not outbox.is_task(entry.lane):
        return False
    outbox.delete(work, entry.id)
    work.task_bell.ring()
    return True


def _find(work: WriteSet, id: int) -> Entry:
    entry = outbox.read(work, id)
    if entry is None or not outbox.is_task(entry.lane):
        raise NotFound("unknown_task", f"There is no task {id}.", "The table tasks has those that have not ended.")
    return entry


def _task(work: WriteSet, target: Any) -> Reducer:
    tasks = work.tasks()
    for task in tasks.values():
        if target is task.function or (isinstance(target, str) and target == task.name):
            return task
    raise unknown("task", target, tasks if work.caller.admin else ())


def check_follower(reducer: Reducer, outcome: str, given: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """Now, while the caller can still be told. Gives the JSON form of what it takes from `more`."""
    taken = {}
    for field in reducer.schema.parameters:
        if field.name == outcome:
            continue
        if field.name in more or field.name in given:
            taken[field.name] = more[field.name] if field.name in more else given[field.name]
        elif field.default is None:
            message = f"{reducer.name} needs {field.name!r}, which is not among the arguments that it would get."
            raise InvalidArguments("missing_argument", message, f"It gets the outcome as {outcome!r}.")
    return {name: value for name, value in reducer.some_to_json(taken).items() if name in more}
