"""Parties and their chat."""

import pytest

from tests.bundled.stage import rejected

TABLES = ("party", "party_member", "party_invitation", "party_message")


def seen(player):
    return [player.sql(f"from {table}").num_rows for table in TABLES]


def party_of(founder, *others):
    party = founder.call("create_party")
    for other in others:
        founder.call("invite_to_party", character=other.entity)
        other.call("accept_invitation", party=party)
    return party


def test_a_party_is_seen_while_one_is_in_it(stage):
    ann, bob, eve = stage.player(), stage.player(x=5000), stage.player()
    party = party_of(ann)
    party_of(eve)
    ann.call("say", text="Meet at the mill.")
    ann.call("invite_to_party", character=bob.entity)
    assert (seen(ann), seen(bob), seen(eve)) == ([1, 1, 1, 1], [0, 0, 1, 0], [1, 1, 0, 0])
    bob.call("accept_invitation", party=party)
    ann.call("leave_party")
    assert (seen(ann), seen(bob)) == ([0, 0, 0, 0], [1, 1, 0, 1])
    with rejected("no_party"):
        ann.call("say", text="Wait!")


def test_joining_takes_an_invitation_which_works_once(stage):
    ann, bob, eve = stage.player(), stage.player(), stage.player()
    party = party_of(ann, bob)
    bob.call("invite_to_party", character=eve.entity)
    eve.call("decline_invitation", party=party)
    bob.call("leave_party")
    for player, number in [(bob, party), (eve, party), (eve, 2**64 - 1)]:
        with rejected("not_invited"):
            player.call("accept_invitation", party=number)
    for character in (ann.entity, stage.monster("wolf"), 2**64 - 1):
        with rejected("invalid_target"):
            ann.call("invite_to_party", character=character)


def test_a_character_is_in_one_party(stage):
    ann, bob = stage.player(), stage.player()
    party, _ = party_of(ann), party_of(bob)
    ann.call("invite_to_party", character=bob.entity)
    with rejected("already_in_party"):
        bob.call("accept_invitation", party=party)
    with rejected("already_in_party"):
        bob.call("create_party")


def test_a_party_keeps_twelve_invitations_and_six_members(stage):
    ann, *others = [stage.player() for _ in range(14)]
    party = party_of(ann)
    for other in [*others, others[-1]]:
        ann.call("invite_to_party", character=other.entity)
    with rejected("not_invited"):
        others[0].call("accept_invitation", party=party)
    for other in others[1:6]:
        other.call("accept_invitation", party=party)
    with rejected("party_full"):
        others[6].call("accept_invitation", party=party)


def test_chat_keeps_the_fifty_latest_lines(stage):
    ann = stage.player()
    party_of(ann)
    lines = [f"{number} 🐗".ljust(500, "!") for number in range(52)]
    for line in lines:
        ann.call("say", text=line)
    assert ann.sql("from party_message order by id")["text"].to_pylist() == lines[2:]
    for text in ("", "  ", "a" * 501, "two\nlines", "\x1b[2J"):
        with rejected("invalid_text"):
            ann.call("say", text=text)


@pytest.mark.parametrize("is_despawned", [False, True])
def test_nothing_outlasts_the_last_member(stage, world, is_despawned):
    before = seen(world)
    ann, bob = stage.player(), stage.player()
    party_of(ann)
    ann.call("say", text="Anyone?")
    ann.call("invite_to_party", character=bob.entity)
    world.call("world.despawn", entity=ann.entity) if is_despawned else ann.call("leave_party")
    assert seen(world) == before
