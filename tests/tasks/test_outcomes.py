import asyncio
from datetime import timedelta

import pytest

import worldstore as ws
from tests.tasks.post_office import Office, Reply, replies, rows


def opened(office, **settings):
    return ws.World.memory(office.module(**settings), clock=ws.ManualClock())


def raising(error):
    async def answer(ctx, letter):
        raise error

    return answer


def test_a_result_is_applied_with_the_arguments_that_the_reducer_names():
    office = Office()
    with opened(office) as world:
        world.call("send", letter=1)
        with world.transaction() as tx:
            tx.enqueue("post", {"letter": 2}, then="file", then_args={"note": "urgent"})
            tx.enqueue("post", {"letter": 3})
        assert rows(world, "id, task, state, arguments, then_reducer")[0] == (
            *(1, "post", "pending", '{"letter":1,"stamp":"penny"}', "file"),
        )
        assert (world.run_tasks(), world.run_tasks(), rows(world)) == (3, 0, [])
        with world.transaction() as tx:
            assert {(each.text, each.note) for each in tx.table(Reply)} == {("re 1", "penny"), ("re 2", "urgent")}
    assert len({key for *_, key in office.attempts}) == 3


def test_pending_tasks_has_those_of_this_transaction_and_no_dead_ones():
    office = Office(retries=0)
    office.answer = raising(ValueError())
    with opened(office) as world:
        world.call("send", letter=1)
        world.run_tasks()
        kept, cancelled = world.call("send", letter=2), world.call("send", letter=3)
        with world.transaction() as tx:
            tx.cancel_task(cancelled)
            new = tx.enqueue("post", {"letter": 4})
            assert tx.pending_tasks("post") == [kept, new]
            with pytest.raises(ws.NotFound, match="psot"):
                tx.pending_tasks("psot")


def test_a_rolled_back_reducer_enqueues_nothing():
    with opened(Office()) as world:
        with pytest.raises(ws.Rejected):
            world.call("send", letter=1, regret=True)
        assert (world.run_tasks(), rows(world)) == (0, [])


def test_retries_back_off_and_then_the_task_is_dead_until_it_is_retried():
    office = Office(retries=2, backoff_seconds=10)
    office.answer = raising(OSError("no route"))
    with opened(office) as world:
        id = world.call("send", letter=1)
        for wait in (10, 20):
            assert world.run_tasks() == 1
            world.advance(wait * 0.74)
            assert world.run_tasks() == 0
            world.advance(wait * 0.26)
        assert (world.run_tasks(), rows(world)) == (1, [("dead", 3, "OSError: no route")])
        world.advance(timedelta(days=1))
        assert world.run_tasks() == 0
        del office.answer
        assert (world.call("world.retry_tasks", id=id), world.run_tasks(), replies(world)) == (1, 1, [(1, "re 1")])
    assert [attempt for _, attempt, _ in office.attempts] == [1, 2, 3, 1]
    assert len({key for *_, key in office.attempts}) == 1


def test_one_call_makes_one_attempt_even_without_backoff():
    office = Office(retries=1, backoff_seconds=0)
    office.answer = raising(OSError())
    with opened(office) as world:
        world.call("send", letter=1)
        assert [world.run_tasks() for _ in range(3)] == [1, 1, 0]


async def stubborn(ctx, letter):
    try:
        await asyncio.sleep(60)
    except asyncio.CancelledError:
        return "too late"


async def wrong_type(ctx, letter):
    return 5


async def too_long(ctx, letter):
    return "x" * 2000


async def writing(ctx, letter):
    await ctx.sql("delete from reply")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (stubborn, "task_timeout"),
        (wrong_type, "invalid_result"),
        (too_long, "outbox_entry_too_large"),
        (writing, "not_read_only"),
        (raising(SystemExit(3)), "SystemExit: 3"),
        (raising(asyncio.CancelledError()), "CancelledError"),
        (raising(ValueError("\ud800")), "ValueError: \\ud800"),
    ],
)
def test_every_way_to_fail_reaches_otherwise(answer, cause, caplog):
    caplog.set_level("ERROR", "worldstore")  # xdist cannot report a traceback with a lone surrogate.
    office = Office(retries=0, timeout_seconds=0.05 if answer is stubborn else 30)
    office.answer = answer
    with opened(office, limits={"outbox_entry_bytes": 1000}) as world:
        world.call("send", letter=1, otherwise="mourn")
        world.run_tasks()
        assert (replies(world)[0][1].startswith(cause), rows(world)) == (True, []), replies(world)


def test_a_rejection_is_not_retried_and_a_failed_otherwise_leaves_it_dead():
    office = Office()
    office.answer, office.broken = raising(ws.Rejected("card_declined")), True
    with opened(office) as world:
        world.call("send", letter=1)
        world.call("send", letter=2, otherwise="mourn")
        world.run_tasks()
        assert [(state, error.split(":")[0]) for state, _, error in rows(world)] == [
            ("dead", "card_declined"),
            ("dead", "reducer_failed"),
        ]
        assert replies(world) == []


@pytest.mark.parametrize(("rerun", "attempts"), [(False, 1), (True, 2)])
def test_a_result_that_then_fails_on_is_kept(rerun, attempts):
    office = Office()
    office.broken = True
    with opened(office) as world:
        world.call("send", letter=1)
        world.run_tasks()
        assert (rows(world, "state, result"), replies(world)) == ([("dead", '"re 1"')], [])
        office.broken = False
        world.call("world.retry_tasks", task="post", rerun=rerun)
        world.run_tasks()
        assert (replies(world), len(office.attempts), rows(world)) == ([(1, "re 1")], attempts, [])


def test_no_more_run_at_once_than_the_task_allows():
    office, running, most = Office(concurrency=3), set(), []

    async def answer(ctx, letter):
        running.add(letter)
        most.append(len(running))
        while len(most) < 3:
            await asyncio.sleep(0)
        await asyncio.sleep(0.002)
        running.remove(letter)
        return ""

    office.answer = answer
    with opened(office) as world:
        world.call_many([("send", {"letter": letter}) for letter in range(20)])
        assert (world.run_tasks(), max(most), len(replies(world))) == (20, 3, 20)
    assert [letter for letter, *_ in office.attempts] == list(range(20))


def test_a_private_task_shows_neither_its_values_nor_its_errors(tmp_path):
    office = Office(history=False, retries=0)
    office.answer = raising(ValueError("letter 4711"))
    with ws.World.open(office.module(), tmp_path) as world:
        world.call("send", letter=4711)
        world.run_tasks()
        assert rows(world, "arguments, error") == [(None, "ValueError")]
        del office.answer
        world.call("world.retry_tasks")
        world.run_tasks()
        last = world.log()["transactions"][-1]
        assert (replies(world), last["reducer"], last["arguments"]) == ([(4711, "re 4711")], "file", None)


@pytest.mark.parametrize(
    ("task", "args", "options", "code"),
    [
        ("pots", {}, {}, "unknown_task"),
        ("post", {}, {}, "missing_argument"),
        ("post", {"letter": "a"}, {}, "wrong_type"),
        ("post", {"letter": 1}, {"then": "fiel"}, "unknown_reducer"),
        ("post", {"letter": 1}, {"then": "mourn"}, "missing_argument"),
        ("post", {"letter": 1}, {"then": "file", "then_args": {"note": 5}}, "wrong_type"),
        ("post", {"letter": 1}, {"then": "file", "then_args": {"nose": ""}}, "unknown_argument"),
        ("post", {"letter": 1}, {"then": "file", "then_args": [1]}, "wrong_type"),
        ("post", {"letter": 1, "stamp": "x" * 2**20}, {}, "outbox_entry_too_large"),
    ],
)
def test_a_wrong_enqueue_changes_nothing_even_if_it_is_caught(task, args, options, code):
    with opened(Office()) as world:
        with world.transaction() as tx, pytest.raises(ws.Error) as raised:
            tx.enqueue(task, args, **options)
        assert (raised.value.code, world.tx) == (code, 1)


def test_the_outbox_is_bounded_and_only_the_admin_manages_it():
    with opened(Office(), limits={"outbox_entries": 1}) as world:
        id, player = world.call("send", letter=1), world.as_caller(ws.Identity.generate())
        for action, code in (
            (lambda: player.call("send", letter=2), "outbox_full"),
            (lambda: player.call("world.cancel_task", id=id), "forbidden"),
            (lambda: player.sql("from tasks"), "unknown_table"),
            (lambda: world.call("world.retry_tasks", id=id), "task_not_dead"),
            (lambda: world.call("world.retry_tasks", id=9), "unknown_task"),
            (lambda: world.call("world.retry_tasks", task="pots"), "unknown_task"),
        ):
            with pytest.raises(ws.Error) as raised:
                action()
            assert raised.value.code == code
        assert [world.call("world.cancel_task", id=id) for _ in range(2)] == [True, False]
        assert (world.run_tasks(), player.call("send", letter=2)) == (0, id + 1)


def test_wrong_declarations_are_all_reported():
    @ws.task(retries=-1, timeout=3, concurrency=True)
    def blocking(letter: int): ...

    with pytest.raises(ws.InvalidWorld) as raised:
        ws.Module(blocking)
    assert sorted(each.code for each in raised.value.diagnostics) == [
        *("invalid_function", "invalid_function", "invalid_option", "invalid_option", "unknown_option"),
    ]
