import pytest

from tests.server.process import failure

# Each names something private when the admin asks.
REVEALING = [
    ("/v1/schema", None),
    ("/openapi.json", None),
    ("/v1/entities/1", None),
    ("/v1/events?tag=greeting", None),
    ("/v1/near?x=0&z=0", None),
    ("/v1/near?x=0&z=0&component=secre_lair", None),
    ("/v1/events?kind=secre_whisper", None),
    ("/v1/log?after=0&limit=1", None),
    ("/v1/sql", "show tables"),
    ("/v1/sql", "select table_name from information_schema.tables"),
    ("/v1/sql", "select distinct kind from events"),
    ("/v1/sql", "from secre_lair"),
    ("/v1/call/secre_loop", ""),
    ("/v1/batch", '{"calls": [{"reducer": "secre_loop"}]}'),
]
ROUTES = [*REVEALING, ("/v1/ping", None), ("/v1/health", None), ("/metrics", None), ("/v1/identity", ""), ("/x", None)]


def ask(client, path, body, **options):
    return client.request("GET" if body is None else "POST", path, content=body, **options)


@pytest.mark.parametrize(("path", "body"), REVEALING)
def test_only_the_admin_sees_private_names(server, path, body):
    assert "secret" in ask(server.admin, path, body).text.lower()
    for client in (server.anonymous, server.player):
        assert "secret" not in ask(client, path, body).text.lower()


@pytest.mark.parametrize(
    ("path", "body", "private", "absent"),
    [
        ("/v1/entities/{}", None, "2", "99999999"),
        ("/v1/near?x=0&z=0&component={}", None, "secret_lair", "secret_nest"),
        ("/v1/events?kind={}", None, "secret_whisper", "secret_whistle"),
        ("/v1/sql", "from {}", "secret_lair", "secret_nest"),
    ],
)
def test_what_is_private_looks_like_what_does_not_exist(server, path, body, private, absent):
    def reply(client, name):
        response = ask(client, path.format(name), body and body.format(name))
        return response.status_code, response.text.replace(name, "NAME")

    assert reply(server.admin, private)[0] == 200
    for client in (server.anonymous, server.player):
        assert reply(client, private) == reply(client, absent)
        assert reply(client, private)[0] == 404


def test_metrics_name_nothing_of_the_world(server):
    assert failure(server.admin.post("/v1/call/secret_loop")) == (422, "missing_argument")
    assert "secret" not in server.anonymous.get("/metrics").text


@pytest.mark.parametrize(("path", "body"), ROUTES)
def test_a_bad_token_is_refused_on_every_route(server, path, body):
    for header in ("Bearer wrong", "Bearer", f"Basic {server.admin_token}", f"Bearer {server.token}x", b"Bearer \xff"):
        response = ask(server.anonymous, path, body, headers={"authorization": header})
        assert failure(response) == (401, "invalid_token")
        assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("path", ["/v1/call/whoami", "/v1/call/nothing", "/v1/batch"])
def test_a_call_needs_a_token(server, path):
    assert failure(server.anonymous.post(path)) == (401, "missing_token")


def test_private_reducers_and_the_log_are_the_admins(server):
    assert failure(server.player.post("/v1/call/world.despawn", json={"entity": 1})) == (403, "forbidden")
    assert failure(server.player.get("/v1/log")) == (403, "forbidden")
    assert failure(server.anonymous.get("/v1/log")) == (401, "missing_token")
