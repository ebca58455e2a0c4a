import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import worldstore as ws
from tests.server.process import Server, failure
from worldstore.declare.config import check_config
from worldstore.server.proxies import Proxies

ONE, OTHER = "192.0.2.1", "192.0.2.2"


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("127.0.0.1", [ONE], ONE),
        ("127.0.0.1", [], "127.0.0.1"),
        (OTHER, [ONE], OTHER),
        ("127.0.0.1", [f"{OTHER}, {ONE}"], ONE),
        ("127.0.0.1", [OTHER, ONE, "10.1.2.3"], ONE),
        ("127.0.0.1", [f"{ONE}:4711"], ONE),
        ("127.0.0.1", ["[2001:DB8:0::1]:4711"], "2001:db8::1"),
        ("127.0.0.1", ["2001:db8::1%anything"], "2001:db8::1"),
        ("::ffff:127.0.0.1", [f"::ffff:{ONE}"], ONE),
        ("127.0.0.1", [f"{ONE}, unknown"], "127.0.0.1"),
        ("127.0.0.1", [f"{ONE},, 10.0.0.1"], "10.0.0.1"),
        ("127.0.0.1", [ONE] + ["10.0.0.1"] * 15, ONE),
        ("127.0.0.1", [ONE] + ["10.0.0.1"] * 16, "10.0.0.1"),
        ("", [ONE], ""),
    ],
)
def test_the_client_is_the_last_address_that_is_no_trusted_proxy(peer, forwarded, client):
    assert Proxies(["127.0.0.1", "10.0.0.0/8"]).client(peer, forwarded) == client


@pytest.mark.parametrize("trusted", [["localhost"], ["*"], ["10.0.0.1/8"], [""], "127.0.0.1", [1], ["::1"] * 257])
def test_a_proxy_must_be_an_address_or_a_network(trusted):
    with pytest.raises(ws.InvalidWorld, match=r"limits\.trusted_proxies"):
        check_config({"limits": {"trusted_proxies": trusted}})


def new_identity(server, address):
    return server.anonymous.post("/v1/identity", headers={"x-forwarded-for": address})


def connect_without_token(server, address):
    url = server.url.replace("http", "ws") + "/v1/database/world/subscribe"
    headers = {"x-forwarded-for": address}
    with connect(url, subprotocols=["v2.bsatn.spacetimedb"], additional_headers=headers, proxy=None) as socket:
        return socket.recv(20)


def test_each_client_of_a_trusted_proxy_has_its_own_limit(tmp_path):
    with Server(tmp_path, limits={"identities_per_second": 0.001, "trusted_proxies": ["127.0.0.1"]}) as server:
        assert new_identity(server, ONE).status_code == 200
        assert failure(new_identity(server, ONE)) == (429, "too_many_identities")
        assert connect_without_token(server, OTHER)
        assert failure(new_identity(server, OTHER)) == (429, "too_many_identities")
        with pytest.raises(InvalidStatus, match="429"):
            connect_without_token(server, ONE)


@pytest.mark.slow
@pytest.mark.parametrize("trusted", [[], ["10.0.0.0/8"]])
def test_nobody_elses_header_is_believed(tmp_path, trusted):
    with Server(tmp_path, limits={"identities_per_second": 0.001, "trusted_proxies": trusted}) as server:
        assert failure(new_identity(server, ONE)) == (429, "too_many_identities")  # Starting took the only one.
        with pytest.raises(InvalidStatus, match="429"):
            connect_without_token(server, OTHER)
