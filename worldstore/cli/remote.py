"""A world behind a server."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, Self
from urllib.parse import quote as percent_encode

import httpx
import msgspec

from worldstore.cli.reporting import Refusal
from worldstore.cli.terminal import warn
from worldstore.declare.identity import Identity
from worldstore.errors import Error, NotFound, Unauthorized, UsageError, quote
from worldstore.history import Progress
from worldstore.world.admission import check_token_name

CONNECT_SECONDS = 10
"""There is no limit on the reply: a call may be slow, and giving up would not undo it."""
MAX_POLL_SECONDS = 0.2

_HOST = re.compile(r"[\w.:-]+")
_LOOPBACK = re.compile(r"localhost|127\.[0-9.]+|::1")
_SENDABLE = re.compile(r"[ -~]+")


class Remote:
    def __init__(self, url: str, token: str | None, *, direct: bool = False, token_hint: str | None = None) -> None:
        """`direct` ignores proxy variables. `token_hint` replaces the server's advice when it refuses the token."""
        base = _parse_url(url)
        if token is not None and not _SENDABLE.fullmatch(token.strip()):
            raise Unauthorized("invalid_token", "A token is one line of printable ASCII.")
        self._url = url
        self._token_hint = token_hint
        self._client = httpx.Client(
            base_url=base,
            headers={} if token is None else {"authorization": f"Bearer {token.strip()}"},
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            verify=base.scheme == "https",  # Certificates are slow to load, and no redirect is followed.
            trust_env=not (direct or _LOOPBACK.fullmatch(base.host)),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.close()

    def call(self, reducer: str, arguments: Any, key: str | None) -> bytes:
        path = f"/v1/call/{_segment(reducer)}"
        return self._post(path, arguments, {} if key is None else {b"idempotency-key": key.encode()})

    def sql(self, query: str, parameters: Any, as_of: str | None, *, csv: bool, history: bool = False) -> bytes:
        accept = b"text/csv" if csv else b"application/json"
        return self._post(
            "/v1/sql", {"sql": query, "params": parameters, "as_of": as_of, "history": history}, {b"accept": accept}
        )

    def entity(self, id: int) -> bytes:
        return self._send(self._client.build_request("GET", f"/v1/entities/{id}"))

    def explain(self, archetype: str) -> bytes:
        return self._send(self._client.build_request("GET", "/v1/explain", params={"archetype": archetype}), "origins")

    def log(self, after: int | None, limit: int) -> bytes:
        parameters = {"limit": limit} if after is None else {"after": after, "limit": limit}
        return self._send(self._client.build_request("GET", "/v1/log", params=parameters))

    def tokens(self) -> bytes:
        return self._send(self._client.build_request("GET", "/v1/tokens"), "tokens")

    def create_token(self, name: str, role: str) -> bytes:
        return self._post("/v1/tokens", {"name": name, "role": role}, {}, "token")

    def revoke_token(self, name: str) -> bytes:
        return self._send(
            self._client.build_request("DELETE", f"/v1/tokens/{_segment(check_token_name(name))}"), "revoked"
        )

    def bans(self) -> bytes:
        return self._send(self._client.build_request("GET", "/v1/bans"), "bans")

    def ban(self, identity: str, reason: str) -> bytes:
        return self._post("/v1/bans", {"identity": identity, "reason": reason}, {}, "identity")

    def unban(self, identity: str) -> bytes:
        return self._send(self._client.build_request("DELETE", f"/v1/bans/{Identity(identity)}"), "unbanned")

    def snapshots(self) -> bytes:
        return self._send(self._client.build_request("GET", "/v1/snapshots"), "snapshots")

    def delete_snapshot(self, name: str) -> bytes:
        return self._send(self._client.build_request("DELETE", _snapshot_path(name)), "deleted")

    def download(self, name: str, write: Callable[[bytes], object]) -> None:
        request = self._client.build_request("GET", _snapshot_path(name))
        with self._exchanging(request), closing(self._client.send(request, stream=True)) as response:
            if not response.is_success:
                response.read()
                raise self._refusal(response)
            for chunk in response.iter_bytes():
                write(chunk)

    def run_job(self, request: dict[str, Any], progress: Progress) -> dict[str, Any]:
        job = msgspec.json.decode(self._post("/v1/jobs", request, {}, "state"))
        poll, pause_seconds = self._client.build_request("GET", f"/v1/jobs/{_segment(job['id'])}"), 0.005
        try:
            while job["state"] in ("queued", "running"):
                progress(job["stage"] or "Waiting for other jobs", job["progress"])
                time.sleep(pause_seconds)
                pause_seconds = min(2 * pause_seconds, MAX_POLL_SECONDS)
                job = msgspec.json.decode(self._send(poll, "state"))
        except KeyboardInterrupt:
            warn(f"note: The job {job['id']} goes on in the server.")
            raise
        except Error as error:
            error.hint = "The job may have been done. `worldstore log` and `worldstore snapshot list` tell."
            raise
        if job["state"] != "done":
            raise Refusal(job["error"])
        return dict(job["result"])

    def _post(self, path: str, body: Any, headers: dict[bytes, bytes], marker: str | None = None) -> bytes:
        headers = {b"content-type": b"application/json", **headers}
        request = self._client.build_request("POST", path, content=msgspec.json.encode(body), headers=headers)
        return self._send(request, marker)

    def _send(self, request: httpx.Request, marker: str | None = None) -> bytes:
        """`marker` is a field that tells the route's answer from a stranger's, if it has no `tx`."""
        with self._exchanging(request):
            response = self._client.send(request)
        if response.is_success and _is_answer(response, marker):
            return response.content
        raise self._refusal(response)

    @contextmanager
    def _exchanging(self, request: httpx.Request) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            message = f"Could not reach {self._url}: {str(error).rstrip('.')}."
            raise Error("unreachable", message, "Check the address, and that `worldstore serve` is running.") from None
        except httpx.HTTPError as error:
            message = f"The connection to {self._url} ended before the reply did: {str(error).rstrip('.')}."
            hint = "The call may have committed. `worldstore log` tells." if "/v1/call/" in request.url.path else None
            raise Error("connection_lost", message, hint) from None

    def _refusal(self, response: httpx.Response) -> Error:
        try:
            refusal = Refusal(msgspec.json.decode(response.content)["error"])
        except (ValueError, LookupError, TypeError):
            message = f"{self._url} answered with status {response.status_code}, and not as a worldstore server does."
            return Error("unexpected_reply", message, "Check the address.")
        if response.status_code == httpx.codes.UNAUTHORIZED:
            refusal.hint = self._token_hint or refusal.hint
        if refusal.code == "missing_token":
            refusal.hint = "Give one with --token."
        return refusal


def _parse_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and _HOST.fullmatch(parsed.host) and 0 < (parsed.port or 80) <= 65535:
            return parsed
    except (httpx.InvalidURL, ValueError):
        pass
    raise UsageError("invalid_url", f"{quote(url)} is not a server's address.", "Write it as http://127.0.0.1:8000.")


def _segment(name: str) -> str:
    # Dots too, or a name of ".." would lead to another route.
    return percent_encode(name, safe="").replace(".", "%2E")


def _snapshot_path(name: str) -> str:
    if not name or "/" in name:  # A server would see another route, even with the slash encoded.
        raise NotFound("unknown_snapshot", f"There is no snapshot {quote(name)}.")
    return f"/v1/snapshots/{_segment(name)}"


def _is_answer(response: httpx.Response, marker: str | None) -> bool:
    if response.request.headers["accept"] == "text/csv":
        return bool(response.headers.get("content-type", "").startswith("text/csv"))
    try:
        reply = msgspec.json.decode(response.content, type=dict)
    except ValueError:
        return False
    if marker:
        return marker in reply
    # The rows of a whole cluster come with each region's transaction.
    return type(reply.get("tx")) is int or (type(reply.get("regions")) is dict and "rows" in reply)
