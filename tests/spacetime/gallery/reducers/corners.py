from datetime import UTC, datetime, timedelta
from typing import Any

import worldstore as ws
from schema.corners import Constructor, Größe, Member, Note, Pin, Promise, Then, ToString, 竜


@ws.reducer(public=True)
def step_2(tx: ws.Transaction, 名前: str, a_1: int) -> dict[str, str]:
    at = datetime(2020, 1, 1, tzinfo=UTC)
    tx.table(竜).upsert(竜(b"x", timedelta(1), Größe.ÉTÉ_CHAUD, 0.1, tx.caller, at, 2**63, 名前, a_1))
    tx.table(Constructor).upsert(Constructor(名前, a_1))
    tx.table(ToString).upsert(ToString(at, a_1))
    tx.table(Then).upsert(Then(tx.caller, a_1))
    return {名前: 名前}


@ws.reducer(public=True)
def constructor(tx: ws.Transaction, promises: list[Promise], value: Any = 5) -> Any:
    return [len(promises), value]


@ws.reducer(public=True)
def inherit(tx: ws.Transaction, to_string: bool = False, constructor: str | None = None, value_of: int = 7) -> Any:
    return [to_string, constructor, value_of]


@ws.reducer(public=True)
def stir(tx: ws.Transaction, moves: list[tuple[int, int, int, ws.Identity]], stamp: int) -> None:
    for move, id, club, who in moves:
        match move:
            case 0 | 1 | 2:
                tx.table(Note).upsert(Note(id, club, who, stamp))
            case 3:
                tx.table(Member).upsert(Member(club, who))
            case 4:
                tx.table(Pin).upsert(Pin(club, id))
            case _:
                table, key = ((Note, id), (Member, (club, who)), (Pin, club))[move - 5]
                if tx.table(table).find(key) is not None:
                    tx.table(table).delete(key)
