"""Trade through escrow. However a trade ends, `close` pays out both offers."""

from datetime import timedelta

import worldstore as ws
from reducers.acting import able_character, check_reach, own_character
from reducers.chronicle import record_deed
from reducers.conditions import is_living
from reducers.inventory import add_items, can_carry, merged, named_goods, remove_items, subtracted, too_much_to_carry
from schema.characters import CharacterState
from schema.equipment import Equipment
from schema.events import Deed
from schema.items import Goods
from schema.trade import Offer, Trade

TRADE_TIME = timedelta(minutes=5)
MAX_OPENED_TRADES = 3


@ws.reducer(public=True)
def open_trade(tx: ws.Transaction, partner: ws.Entity) -> ws.u64:
    """Start a trade with a character within 5 feet. Returns its id. It lasts five minutes."""
    character = able_character(tx)
    check_reach(tx, character, partner)
    other = tx.owner(partner)
    if other is None or other == tx.caller or not tx.has(partner, CharacterState) or not is_living(tx, partner):
        raise ws.Rejected("invalid_target", "A trade is with another player's character, who is alive.")
    if tx.table(Offer).where(character=character, offered_to=other):
        raise ws.Rejected("already_trading", "You two have a trade open.")
    # Only one's own count, so that nobody can use up another's trades, or find out about them.
    if len(tx.table(Trade).where(opener=tx.caller)) >= MAX_OPENED_TRADES:
        raise ws.Rejected("too_many_trades", f"You have opened {MAX_OPENED_TRADES} trades.", "Cancel one.")
    trade = tx.table(Trade).insert(Trade(tx.caller, other, tx.now + TRADE_TIME))
    tx.table(Offer).insert(Offer(trade.id, character, tx.caller, other))
    tx.table(Offer).insert(Offer(trade.id, partner, other, tx.caller))
    tx.schedule(refund_trade, {"trade": trade.id}, at=trade.expires_at, key=f"trade:{trade.id}")
    return trade.id


@ws.reducer(public=True)
def put_in_trade(
    tx: ws.Transaction, trade: ws.u64, item: ws.Ref[Equipment] | None = None, quantity: int = 1, copper: int = 0
) -> int:
    """Move items, copper or both from your inventory to your offer. Returns the new revision."""
    mine, _ = offers(tx, trade, able_character(tx))
    goods = named_goods(item, quantity, copper)
    remove_items(tx, mine.character, goods.items, goods.copper)
    return revise(tx, mine, Goods(merged(mine.items, goods.items), mine.copper + goods.copper))


@ws.reducer(public=True)
def take_from_trade(
    tx: ws.Transaction, trade: ws.u64, item: ws.Ref[Equipment] | None = None, quantity: int = 1, copper: int = 0
) -> int:
    """Move items, copper or both from your offer back to your inventory. Returns the new revision."""
    mine, _ = offers(tx, trade, able_character(tx))
    goods = named_goods(item, quantity, copper)
    left = subtracted(Goods(mine.items, mine.copper), goods.items, goods.copper)
    add_items(tx, mine.character, goods.items, goods.copper)
    return revise(tx, mine, left)


@ws.reducer(public=True)
def accept_trade(tx: ws.Transaction, trade: ws.u64, revision: int) -> bool:
    """Agree to both offers as they are at `revision`, within 5 feet. Returns whether that completed the trade."""
    mine, theirs = offers(tx, trade, able_character(tx))
    if revision != tx.table(Trade).get(trade).revision:
        raise ws.Rejected("trade_changed", "The trade is at another revision.", "Read both offers again.")
    if not (mine.items or mine.copper or theirs.items or theirs.copper):
        raise ws.Rejected("empty_trade", "Neither of you has offered anything.")
    check_reach(tx, mine.character, theirs.character)
    if not can_carry(tx, mine.character, theirs.items, lost=mine.items):
        raise too_much_to_carry()
    if theirs.accepted and can_carry(tx, theirs.character, mine.items, lost=theirs.items):
        close(tx, trade, [(mine, theirs.character), (theirs, mine.character)])
        record_deed(tx, Deed.traded, mine.character, theirs.character)
        return True
    tx.table(Offer).upsert(ws.replace(mine, accepted=True))
    tx.table(Offer).upsert(ws.replace(theirs, accepted=False))  # If they had accepted, they have since run out of room.
    return False


@ws.reducer(public=True)
def cancel_trade(tx: ws.Transaction, trade: ws.u64) -> None:
    """End a trade of yours, from anywhere and in any state. Each side gets its offer back."""
    offers(tx, trade, own_character(tx))
    refund_trade(tx, trade)


@ws.reducer
def refund_trade(tx: ws.Transaction, trade: ws.u64) -> None:
    """End any trade, as its time-out does. Each side gets its offer back."""
    close(tx, trade, [(offer, offer.character) for offer in tx.table(Offer).where(trade=trade)])


def cancel_trades_of(tx: ws.Transaction, character: ws.Entity) -> None:
    for offer in tx.table(Offer).where(character=character):
        refund_trade(tx, offer.trade)


def offers(tx: ws.Transaction, trade: int, character: ws.Entity) -> tuple[Offer, Offer]:
    """The character's, and the partner's. A trade between others is refused like one that does not exist."""
    if (mine := tx.table(Offer).find(trade, character)) is None:
        raise ws.Rejected("unknown_trade", "You are in no such trade.")
    [theirs] = [offer for offer in tx.table(Offer).where(trade=trade) if offer.character != character]
    return mine, theirs


def revise(tx: ws.Transaction, offer: Offer, goods: Goods) -> int:
    tx.table(Offer).upsert(ws.replace(offer, items=goods.items, copper=goods.copper))
    for each in tx.table(Offer).where(trade=offer.trade):
        tx.table(Offer).upsert(ws.replace(each, accepted=False))
    trades = tx.table(Trade)
    return trades.patch(offer.trade, revision=trades.get(offer.trade).revision + 1).revision


def close(tx: ws.Transaction, trade: int, payouts: list[tuple[Offer, ws.Entity]]) -> None:
    for offer, recipient in payouts:
        if tx.is_archived(recipient):
            tx.revive(recipient)
        add_items(tx, recipient, offer.items, offer.copper)
        tx.table(Offer).delete(offer)
    tx.table(Trade).delete(trade)
    tx.cancel(f"trade:{trade}")
