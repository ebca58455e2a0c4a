"""Parties, and chat within one. There is no leader: any member invites, and the party ends with its last member."""

import unicodedata

import worldstore as ws
from reducers.acting import own_character
from schema.characters import CharacterState
from schema.parties import Party, PartyInvitation, PartyMember, PartyMessage

MAX_MEMBERS = 6
MAX_INVITATIONS = 12
MAX_MESSAGES = 50
MAX_TEXT_LENGTH = 500


@ws.reducer(public=True)
def create_party(tx: ws.Transaction) -> ws.u64:
    """Start a party, with you as its one member. Returns its id."""
    character = own_character(tx)
    party = tx.table(Party).insert(Party(tx.now)).id
    join(tx, character, party)
    return party


@ws.reducer(public=True)
def invite_to_party(tx: ws.Transaction, character: ws.Entity) -> None:
    """Invite a player's character, at any distance. A party keeps its 12 latest invitations."""
    inviter = own_membership(tx)
    player = tx.owner(character) if tx.has(character, CharacterState) else None
    if player is None or tx.table(PartyMember).where(character=character, party=inviter.party):
        raise ws.Rejected("invalid_target", "That is no player's character, or is in your party already.")
    invitations = tx.table(PartyInvitation)
    others = [each for each in invitations.where(party=inviter.party) if each.character != character]
    if len(others) >= MAX_INVITATIONS:
        invitations.delete(min(others, key=lambda each: each.time))
    invitations.upsert(PartyInvitation(inviter.party, character, player, inviter.character, tx.now))


@ws.reducer(public=True)
def accept_invitation(tx: ws.Transaction, party: ws.u64) -> None:
    """Join a party that has invited you. It has up to 6 members."""
    join(tx, use_invitation(tx, party), party)


@ws.reducer(public=True)
def decline_invitation(tx: ws.Transaction, party: ws.u64) -> None:
    """Throw away a party's invitation."""
    use_invitation(tx, party)


@ws.reducer(public=True)
def leave_party(tx: ws.Transaction) -> None:
    """Leave your party, and lose sight of its members and messages."""
    end_membership(tx, own_membership(tx).character)


@ws.reducer(public=True)
def say(tx: ws.Transaction, text: str) -> None:
    """Send one line of up to 500 characters to your party, which keeps its 50 latest."""
    member = own_membership(tx)
    check_line(text)
    messages = tx.table(PartyMessage)
    messages.insert(PartyMessage(member.party, member.character, tx.now, text))
    for old in messages.where(party=member.party)[:-MAX_MESSAGES]:
        messages.delete(old)


def check_line(text: str) -> None:
    if len(text) > MAX_TEXT_LENGTH or not text.strip() or any(unicodedata.category(each) == "Cc" for each in text):
        raise ws.Rejected("invalid_text", f"Say 1 to {MAX_TEXT_LENGTH} characters, with no control characters.")


@ws.on_remove(CharacterState)
def end_membership(tx: ws.Transaction, character: ws.Entity) -> None:
    members = tx.table(PartyMember)
    if (member := members.find(character)) is None:
        return
    members.delete(member)
    if not members.where(party=member.party):
        for message in tx.table(PartyMessage).where(party=member.party):
            tx.table(PartyMessage).delete(message)
        for invitation in tx.table(PartyInvitation).where(party=member.party):
            tx.table(PartyInvitation).delete(invitation)
        tx.table(Party).delete(member.party)


def own_membership(tx: ws.Transaction) -> PartyMember:
    if (member := tx.table(PartyMember).find(own_character(tx))) is None:
        raise ws.Rejected("no_party", "You are in no party.", "Call create_party, or accept_invitation.")
    return member


def use_invitation(tx: ws.Transaction, party: int) -> ws.Entity:
    character = own_character(tx)
    if not tx.table(PartyInvitation).delete((party, character)):
        raise ws.Rejected("not_invited", "No such party has invited you.")
    return character


def join(tx: ws.Transaction, character: ws.Entity, party: int) -> None:
    members = tx.table(PartyMember)
    if character in members:
        raise ws.Rejected("already_in_party", "You are in a party.", "Call leave_party first.")
    if len(members.where(party=party)) >= MAX_MEMBERS:
        raise ws.Rejected("party_full", f"A party has at most {MAX_MEMBERS} members.")
    members.insert(PartyMember(character, party, tx.caller))
