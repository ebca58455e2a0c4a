"""The caravans as a world folder, and ways to talk to its regions."""

import time
from pathlib import Path

import httpx

from tests.regions import caravans
from worldstore.server.tokens import read_admin_token

SETTINGS = """
name = "caravans"
player_archetype = "game:trader"

[[regions]]
id = 0

[[regions]]
id = 1
areas = [{ x = [0, 9] }]

[[regions]]
id = 2
areas = [{ x = [10, 19] }, { space = 5 }]
"""

MORE = """

TRADER = DECLARATIONS[-1]


@ws.reducer
def recruit(tx, gold: int = 100) -> ws.Entity:
    return tx.spawn("game:trader", Purse(gold))


@ws.reducer
def tell(tx, region: int, text: str) -> None:
    tx.send(region, note, {"text": text})
"""


def write_caravans(folder):
    for name in ("schema", "reducers", "static_data"):
        (folder / name).mkdir(parents=True)
    (folder / "reducers/caravans.py").write_text(Path(caravans.__file__).read_text() + MORE)
    (folder / "world.toml").write_text(SETTINGS)
    return folder


def post(cluster, region, path, body=None, token=None, **headers):
    """As the admin, unless another token is given."""
    headers["authorization"] = f"Bearer {token or read_admin_token(cluster.plan.root)}"
    return httpx.post(cluster.url(region) + path, json=body, headers=headers, timeout=30, verify=False)


def call(cluster, region, reducer, /, **arguments):
    reply = post(cluster, region, f"/v1/call/{reducer}", arguments)
    assert reply.status_code == 200, reply.text
    return reply.json()["result"]


def rows(cluster, region, query):
    reply = post(cluster, region, "/v1/sql", {"sql": query})
    assert reply.status_code == 200, reply.text
    return reply.json()["rows"]


def eventually(look, seconds=90):
    """The first true value that `look` gives. It may fail meanwhile, as regions restart."""
    from worldstore.errors import Busy

    deadline = time.monotonic() + seconds
    while True:
        try:
            if found := look():
                return found
            assert time.monotonic() < deadline, f"It still gives {found!r}."
        except (Busy, httpx.TransportError):
            if time.monotonic() > deadline:
                raise
        time.sleep(0.1)
