"""No request that schemathesis makes from the OpenAPI document gets a 500, whether it fits the document or not.

The world is the bundled one, where no reducer crashes on purpose. HYPOTHESIS_PROFILE=long tries many more.
"""

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode

from tests.server.conftest import check_ends_cleanly
from tests.server.process import WAIT_SECONDS, Server

EXAMPLES = settings().max_examples // 5
"""For each operation."""


@pytest.fixture(scope="module")
def bundled(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("schemathesis"), source="bundled") as running:
        yield running
        check_ends_cleanly(running)


@pytest.fixture(scope="module")
def operations(bundled):
    """Those of the admin's document, so that the others try the routes that are not theirs too."""
    document = bundled.admin.get("/openapi.json").json()
    found = [each.ok() for each in schemathesis.openapi.from_dict(document).get_all_operations()]
    assert len(found) == sum(map(len, document["paths"].values()))
    return found


def send(server, session, case, token):
    """To this server alone: with no proxy, and following no redirect."""
    request = case.as_transport_kwargs(base_url=server.url)
    assert request["url"].startswith(f"{server.url}/")
    request["headers"] = {name: value for name, value in request["headers"].items() if name.lower() != "authorization"}
    if token:
        request["headers"]["Authorization"] = f"Bearer {token}"
    return session.request(**request, allow_redirects=False, timeout=WAIT_SECONDS)


def statuses_from(server, operations):
    """Sends each request as every caller, and gives the statuses that each got."""
    tokens = {"the admin": server.admin_token, "a player": server.token, "no token": None}
    statuses = {who: set() for who in tokens}
    with requests.Session() as session:
        session.trust_env = False
        for operation in operations:

            @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
            @seed(0)
            @given(operation.as_strategy(GenerationMode.POSITIVE) | operation.as_strategy(GenerationMode.NEGATIVE))
            def check(case):
                for who, token in tokens.items():
                    response = send(server, session, case, token)
                    statuses[who].add(response.status_code)
                    assert response.status_code < 500, (who, response.url, response.request.body, response.text)

            check()
    return list(statuses.values())


@pytest.mark.slow
def test_no_request_gets_a_server_error(bundled, operations):
    statuses = statuses_from(bundled, operations)
    # Each caller was taken for who it is, and got as far as the routes.
    assert [{401, 403} & each for each in statuses] == [set(), {403}, {401}]
    assert all({200, 422} <= each for each in statuses)
