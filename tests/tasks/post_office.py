"""A world whose one task does whatever the test says."""

from typing import Annotated

import worldstore as ws


class Reply(ws.Table):
    letter: int
    text: str
    note: str = ""
    id: Annotated[ws.u64, ws.AutoIncrement] = 0


class Office:
    def __init__(self, **options):
        self.attempts = []
        self.broken = False

        @ws.task(**options)
        async def post(ctx, letter: int, stamp: str = "penny") -> str:
            self.attempts.append((letter, ctx.attempt, ctx.key))
            return await self.answer(ctx, letter)

        @ws.reducer
        def file(tx, letter: int, result: str, stamp: str, note: str = "") -> None:
            tx.table(Reply).insert(Reply(letter, result, note or stamp))
            if self.broken:
                raise KeyError("drawer")

        @ws.reducer
        def mourn(tx, letter: int, error: str) -> None:
            tx.table(Reply).insert(Reply(letter, error))
            if self.broken:
                raise KeyError("grave")

        @ws.reducer(public=True)
        def send(tx, letter: int, otherwise: str | None = None, regret: bool = False) -> int:
            id = tx.enqueue(post, {"letter": letter}, then=file, otherwise=otherwise)
            if regret:
                raise ws.Rejected("regretted")
            return id

        self.declarations = [Reply, post, file, mourn, send]

    async def answer(self, ctx, letter):
        return f"re {letter}"

    def module(self, **settings):
        return ws.Module(self.declarations, **settings)


def replies(world):
    with world.transaction() as tx:
        return sorted((reply.letter, reply.text) for reply in tx.table(Reply))


def rows(world, columns="state, failures, error"):
    return [tuple(row.values()) for row in world.sql(f"select {columns} from tasks order by id").to_pylist()]
