"""Parties and their chat. A player sees these rows for as long as they are a member."""

from datetime import datetime
from typing import Annotated

import worldstore as ws

MEMBERS = ws.Members("PartyMember", on="party")


class Party(ws.Table, visible_to=ws.Members("PartyMember", on=("id", "party"))):
    founded_at: datetime
    id: Annotated[ws.u64, ws.AutoIncrement] = 0


class PartyMember(ws.Table, primary_key="character", visible_to=MEMBERS):
    character: Annotated[ws.Entity, ws.OnDelete.RESTRICT]
    party: ws.u64
    player: ws.Identity


class PartyInvitation(ws.Table, primary_key=("party", "character"), visible_to=("player", MEMBERS)):
    party: ws.u64
    character: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    player: ws.Identity
    inviter: ws.Entity
    time: datetime


class PartyMessage(ws.Table, visible_to=MEMBERS):
    party: ws.u64
    speaker: ws.Entity
    time: datetime
    text: str
    id: Annotated[ws.u64, ws.AutoIncrement] = 0
