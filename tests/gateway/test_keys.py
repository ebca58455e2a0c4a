"""A repeat with an idempotency key gets the first reply, wherever the entity has gone meanwhile."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from tests.server.process import failure


@pytest.mark.parametrize("way", ["player", "entity", "reducer", "atomic", "batch"])
def test_a_repeat_never_runs_again(land, way):
    token, player = land.new_player()
    give = {"reducer": "give", "args": {"to": player}}
    path, body = {
        "player": ("/v1/call/earn", {}),
        "entity": (f"/v1/call/give?entity={player}", give["args"]),
        "reducer": ("/v1/call/give?region=2", give["args"]),
        "atomic": ("/v1/batch", {"calls": [give], "atomic": True}),
        "batch": ("/v1/batch", {"calls": [{"reducer": "nothing"}, give]}),
    }[way]
    replies = {}
    for first, then in product(range(3), repeat=2):
        land.move(player, first)
        replies[first, then] = land.post(path, body, token=token, key=f"{first} {then}").json()
        land.move(player, then)
        assert land.post(path, body, token=token, key=f"{first} {then}").json() == replies[first, then]
    other = land.new_gateway()
    for (first, then), reply in replies.items():
        assert land.post(path, body, token=token, key=f"{first} {then}", url=other).json() == reply
    assert land.gold(player) == 109


@pytest.mark.slow
def test_tries_that_race_each_other_and_the_entity_take_effect_once(land):
    token, player = land.new_player()
    chance, urls = random.Random(1), [land.url, land.new_gateway()]
    tries = [(number, url) for number in range(12) for url in urls * 2]
    goals = {number: chance.randrange(3) for number, _ in tries}

    def attempt(number, url):
        return number, land.call("earn", {"then_to": goals[number]}, token=token, key=str(number), url=url)[1]

    with ThreadPoolExecutor(6) as pool:
        results = set(pool.map(attempt, *zip(*tries, strict=True)))
    assert sorted(gold for _, gold in results) == list(range(101, 113))
    assert land.gold(player) == 112


def test_a_key_is_for_one_request_and_one_identity(land):
    (token, player), (other, _) = land.new_player(), land.new_player()
    land.move(player, 1)
    assert land.call("earn", token=token, key="k") == [1, 101]
    assert failure(land.post("/v1/call/where", token=token, key="k")) == (409, "idempotency_conflict")
    assert land.call("earn", token=other, key="k") == [0, 101]
    assert failure(land.post("/v1/call/where", token=token, key="k" * 256)) == (422, "invalid_idempotency_key")
