"""Whose request it is, when it comes through one of `limits.trusted_proxies`."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from starlette.types import ASGIApp, Receive, Scope, Send

HEADER = "x-forwarded-for"
MAX_HOPS = 16


class Proxies:
    def __init__(self, trusted: Sequence[str]) -> None:
        self._networks = [ip_network(each) for each in trusted]

    def client(self, peer: str, forwarded: Sequence[str]) -> str:
        """Each proxy appends whom it heard from, so all to the left of the first stranger is that stranger's word."""
        if not self._networks or (client := _parse(peer)) is None:
            return peer
        for hop in reversed(",".join(forwarded).split(",")[-MAX_HOPS:]):
            if not any(client in network for network in self._networks) or (earlier := _parse(hop)) is None:
                break
            client = earlier
        return str(client)


def behind_proxies(app: ASGIApp, trusted: Sequence[str], unaffected: tuple[str, ...]) -> ASGIApp:
    """The paths that start with one of `unaffected` never ask for an address, and do not pay for finding it."""
    if not trusted:
        return app
    proxies, header = Proxies(trusted), HEADER.encode()

    async def forwarding(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["client"] and not scope["path"].startswith(unaffected):
            forwarded = [value.decode("latin-1") for name, value in scope["headers"] if name == header]
            scope["client"] = proxies.client(scope["client"][0], forwarded), 0
        await app(scope, receive, send)

    return forwarding


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    """Some proxies add the port, and a socket of both families gives IPv4 addresses in IPv6's form."""
    text = text.strip()
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
