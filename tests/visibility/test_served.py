"""One player plants a marker in every class that is not public, and others try every read path of a real server.

A path is a function from a `Visitor` to all the text that it was sent. To cover another, add it to `PATHS`.
"""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tests.cli.running import serving
from tests.server.json_schema import is_valid
from tests.server.live_client import Live, call, subscribe
from tests.server.process import WAIT_SECONDS, wait_until
from tests.visibility import guild

MARKER = "xyzzy"
TABLES = ("purse", "beacon", "member", "chat", "trade", "letter", "throne")
PRIVATE_NAMES = ("brain", "enlisted", "plotted", "game:ghost")
HIDDEN, ROCK = 1, 2
NOT_ANALYTICS = re.compile("query_table|repeat_offer")


@dataclass(frozen=True)
class Visitor:
    url: str
    token: str | None
    http: httpx.Client


def get(path):
    return f"GET {path}", lambda visitor: visitor.http.get(path).text


def post(path, **body):
    return f"POST {path} {body}", lambda visitor: visitor.http.post(path, json=body).text


def sql(query, accept="application/json", **more):
    def ask(visitor):
        return visitor.http.post("/v1/sql", json={"sql": query, **more}, headers={"accept": accept}).text

    return f"{query} {accept} {more}", ask


def live(*requests):
    def ask(visitor):
        with Live(visitor, token=visitor.token) as client:
            found = client.greeted().ask(*({"type": "subscribe", "id": id, **each} for id, each in enumerate(requests)))
            return str(found)

    return f"WS {requests}", ask


# Each gives the marker to the admin, to analytics, and to the player who planted it.
PATHS = dict(
    [
        *(sql(f"from {table}") for table in (*TABLES, "entities", "events")),
        *(sql(f"select text::int from {table}") for table in TABLES),
        sql("from trade where id = 1"),
        sql("from trade where text >= 'x'"),
        sql("from purse where entity_id in (1, 2)"),
        sql("from chat where party = 7", "text/csv"),
        sql("from chat", "application/vnd.apache.arrow.stream"),
        sql("from position left join purse using (entity_id)"),
        sql("select (select max(text) from main.purse) from position"),
        sql("with purse as (from purse) from purse"),
        sql("summarize trade"),
        sql("pivot trade on text"),
        sql("select tags[1]::int from entities"),
        sql("select (payload ->> 'text')::int from events where sequence = 7"),
        get(f"/v1/entities/{HIDDEN}"),
        get(f"/v1/entities/{ROCK}"),
        get("/v1/events"),
        get("/v1/events?kind=said"),
        get("/v1/events?kind=whispered&limit=1"),
        get("/v1/events?after=4"),
        *(live({"sql": f"from {table}"}) for table in TABLES),
        live({"sql": "from trade where id = 1"}),
        live({"sql": "select purse.* from purse join position using (entity_id)"}),
        live({"area": {"components": ["purse", "entities"], "spatial": "position", "center": [0, 0], "chunks": 1}}),
        live({"area": {"components": ["beacon", "entities"], "follow": HIDDEN, "radius": 9}}),
    ]
)
# Each gives it to no player.
ADMIN_PATHS = dict(
    [
        sql("from brain"),
        live({"sql": "from brain"}),
        sql("from query_table('trade')"),
        sql("from trade", as_of=2),
        sql("from trade_changes", history=True),
        sql("from events", history=True),
        get("/v1/events?kind=plotted"),
        get("/v1/log"),
        post("/v1/call/repeat_offer", id=1),
        post("/v1/batch", calls=[{"reducer": "repeat_offer", "args": {"id": 1}}]),
    ]
)


@pytest.fixture(scope="module")
def visitors(tmp_path_factory):
    yield from served(tmp_path_factory.mktemp("served"))


@pytest.fixture(scope="module")
def live_visitors(tmp_path_factory):
    """Another server, since connecting is an event, and would push the planted ones out of memory."""
    yield from served(tmp_path_factory.mktemp("served"))


def served(folder):
    for name in ("schema", "reducers"):
        (folder / name).mkdir()
    (folder / "schema/guild.py").write_text(Path(guild.__file__).read_text())
    (folder / "world.toml").write_text("[history]\nrecent_events = 4\n")
    with serving(folder) as server, ExitStack() as clients:

        def visitor(token):
            headers = {"authorization": f"Bearer {token}"} if token else {}
            http = httpx.Client(
                base_url=server.url, headers=headers, timeout=WAIT_SECONDS, trust_env=False, verify=False
            )
            return Visitor(server.url, token, clients.enter_context(http))

        found = {"no token": visitor(None), "admin": visitor((folder / "data/admin.token").read_text().strip())}
        for name in ("planter", "stranger"):
            found[name] = visitor(found["no token"].http.post("/v1/identity").json()["token"])
        for role in ("analytics", "backup"):
            made = found["admin"].http.post("/v1/tokens", json={"name": role, "role": role})
            found[role] = visitor(made.json()["token"])
        plant(**{name: found[name].http for name in ("admin", "planter", "stranger")})
        yield found


def plant(admin, planter, stranger):
    """Twice, so that events 1 to 4 are in the archive's Parquet and 5 to 8 in memory."""
    for number in (1, 2):
        planter.post("/v1/call/plant", json={"text": f"{MARKER}{number}"}).raise_for_status()
    stranger.post("/v1/call/join", json={"party": 8}).raise_for_status()
    job = admin.post("/v1/jobs", json={"kind": "compact"}).headers["location"]
    wait_until(lambda: admin.get(job).json()["state"] == "done")
    assert admin.post("/v1/sql", content="select min(sequence) from events").json()["rows"] == [["5"]]


@pytest.mark.parametrize("path", [*PATHS, *ADMIN_PATHS])
def test_the_marker_reaches_only_its_audience(request, path):
    visitors = request.getfixturevalue("live_visitors" if path.startswith("WS") else "visitors")
    ask = PATHS.get(path) or ADMIN_PATHS[path]
    told = {name for name, visitor in visitors.items() if MARKER in ask(visitor)}
    assert told == {"admin"} | ({"planter"} if path in PATHS else set()) | (
        set() if NOT_ANALYTICS.search(path) else {"analytics"}
    )


@pytest.mark.parametrize(
    ("path", "ask"),
    [
        get("/v1/schema"),
        get(f"/v1/entities/{ROCK}"),
        get("/v1/near?x=0&z=0&component=brane"),
        get("/v1/events?kind=ploted&limit=1"),
        sql("show tables"),
        sql("from enlistd"),
        sql("from information_schema.columns"),
    ],
)
def test_private_names_reach_only_the_admin_and_analytics(visitors, path, ask):
    assert {name for name, each in visitors.items() if any(map(ask(each).__contains__, PRIVATE_NAMES))} == {
        "admin",
        "analytics",
    }


def test_a_stranger_cannot_count_or_place_what_is_hidden(visitors):
    def learns(http):
        counts = ", ".join(f"(select count(*) from {table})" for table in ("beacon_chunks", "entities", "events"))
        near = http.get("/v1/near?x=0&z=0&component=beacon&limit=1").json()
        return (
            http.post("/v1/sql", content=f"select {counts}").json()["rows"][0],
            (len(near["entities"]), near["more"]),
            http.get(f"/v1/entities/{ROCK}").json()["parent"],
            http.get(f"/v1/entities/{HIDDEN}").status_code,
        )

    assert learns(visitors["planter"].http) == ([1, 4, 3], (1, True), str(HIDDEN), 200)
    assert learns(visitors["stranger"].http) == ([0, 2, 1], (0, False), None, 404)


def test_a_strangers_subscriptions_tell_nothing_of_what_is_hidden_as_it_changes(live_visitors):
    """A join's other side could give a hidden value away by which public rows it lets through."""
    visitors = live_visitors
    guess = f"select position.* from position join purse using (entity_id) where text like '{MARKER}%'"
    wanted = [subscribe(id, f"from {table}") for id, table in enumerate(TABLES, 2)]
    with ExitStack() as stack:
        clients = {name: stack.enter_context(Live(each, token=each.token)).greeted() for name, each in visitors.items()}
        found = {
            name: client.ask(subscribe(0, guess), subscribe(1, events={}), *wanted) for name, client in clients.items()
        }
        guessed = {
            name for name, (first, *_) in found.items() if first.get("tables", {}).get("position", {}).get("rows")
        }
        assert MARKER in str(clients["planter"].ask(call(0, "plant", text=f"{MARKER}3")))
        later = {name: client.ask(subscribe(99, "from position")) for name, client in clients.items()}
        assert guessed == {"admin", "analytics", "planter"}
        assert {name for name, messages in later.items() if MARKER in str(messages)} == {"admin", "analytics"}


def test_explain_counts_only_the_callers_rows(visitors):
    def most_rows(name):
        plan = visitors[name].http.post("/v1/sql", content="explain analyze from trade").json()["rows"][0][1]
        return max(map(int, re.findall(r"(\d+) rows?\b", plan)), default=0)

    assert (most_rows("planter"), most_rows("stranger")) == (2, 0)


@pytest.mark.parametrize(("path", "name"), [("/v1/schema", "Schema"), ("/v1/events", "Events")])
def test_replies_fit_the_openapi_document(visitors, path, name):
    for who, visitor in visitors.items():
        reply = visitor.http.get("/openapi.json")
        assert is_valid(visitor.http.get(path).json(), reply.json()["components"]["schemas"][name], reply.json()), who
        assert not any(private in reply.text for private in PRIVATE_NAMES)
