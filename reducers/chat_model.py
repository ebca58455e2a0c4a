"""Asking an OpenAI-compatible chat endpoint, from a task.

An error ends up in the log and in a row. So none quotes the settings, the reply, or a library's message, any of which
may hold the key. `ws.Rejected` is for what a second attempt would not mend.
"""

import asyncio
import functools
import math
import os
import re
import ssl
import textwrap
from typing import Any, TypeVar

import msgspec

import worldstore as ws

URL, MODEL, KEY, TIMEOUT = "REALM_CHAT_URL", "REALM_CHAT_MODEL", "REALM_CHAT_KEY", "REALM_CHAT_TIMEOUT_SECONDS"
DEFAULT_TIMEOUT_SECONDS = 20
MAX_TIMEOUT_SECONDS = 120
TASK_SECONDS = MAX_TIMEOUT_SECONDS + 10
MAX_REPLY_BYTES = 64 * 1024
MIN_SECRET_LENGTH = 8
"""A shorter key is a placeholder for a local server, such as "x", and may well be in an honest reply."""


T = TypeVar("T")


class _Message(msgspec.Struct):
    content: str


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]


def is_configured() -> bool:
    return bool(_setting(URL))


async def complete(ctx: ws.TaskContext, instructions: str, facts: Any, max_tokens: int) -> str:
    """The reply, which is not yet fit to keep: see `checked_line`. What players wrote belongs in `facts`."""
    import httpx  # Here, since every command loads the world, and few ask a model.

    url, model, key, seconds = _checked_settings()
    messages = [("system", instructions), ("user", msgspec.json.encode(facts).decode())]
    request = {"model": model, "max_tokens": max_tokens, "messages": [{"role": r, "content": c} for r, c in messages]}
    # A compressed body could grow past any limit in one step.
    headers = {"accept-encoding": "identity", "idempotency-key": ctx.key}
    headers |= {"authorization": f"Bearer {key}"} if key else {}
    body = bytearray()
    try:
        base = httpx.URL(url)
        address = base.copy_with(path=base.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")
        async with (
            asyncio.timeout(seconds),
            httpx.AsyncClient(verify=_certificates(), timeout=None) as client,
            client.stream("POST", address, json=request, headers=headers) as response,
        ):
            _check_status(response.status_code)
            async for piece in response.aiter_raw():
                body += piece
                if len(body) > MAX_REPLY_BYTES:
                    raise nonsense(f"is longer than {MAX_REPLY_BYTES} bytes")
        return decoded(bytes(body), _Completion, "a chat completion").choices[0].message.content
    except ws.Rejected:
        raise
    except IndexError:
        raise nonsense("has no choices") from None
    except httpx.InvalidURL:
        raise _misconfigured(f"{URL} is not a valid URL.") from None
    except TimeoutError:
        raise TimeoutError(f"The model did not answer within {seconds:g} seconds.") from None
    except ModelUnavailable:
        raise
    except Exception as error:
        raise ConnectionError(f"The request to {URL} failed with {type(error).__name__}.") from None


def decoded(text: bytes | str, shape: type[T], noun: str) -> T:
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise nonsense(f"is not {noun}") from None


def checked_line(text: str, max_length: int) -> str:
    """One line of visible text, cut after a word if it is too long."""
    line, key = " ".join(text.split()), _setting(KEY)
    if len(key) >= MIN_SECRET_LENGTH and key in line:
        raise nonsense("repeats the key")
    if not line.isprintable():
        raise nonsense("has control characters")
    line = textwrap.shorten(line, max_length, placeholder="…")
    if not any(each.isalnum() for each in line):
        raise nonsense("has no words")
    return line


def nonsense(what: str) -> ws.Rejected:
    return ws.Rejected("model_nonsense", f"The model's reply {what}.")


class ModelUnavailable(Exception):
    pass


def _check_status(status: int) -> None:
    if status in (408, 429) or status >= 500:
        raise ModelUnavailable(f"The endpoint answered with status {status}.")
    if status != 200:  # A redirect too: the request goes only where the operator said.
        raise ws.Rejected("model_refused", f"The endpoint answered with status {status}. Check {URL}, {MODEL}, {KEY}.")


def _checked_settings() -> tuple[str, str, str, float]:
    url, model, key = _setting(URL), _setting(MODEL), _setting(KEY)
    if not re.match(r"https?://[^/]", url, re.IGNORECASE):
        raise _misconfigured(f"{URL} must start with http:// or https://, and name a host.")
    if not model:
        raise _misconfigured(f"{URL} is set, and {MODEL} is not.")
    if not re.fullmatch(r"[!-~]*", key):
        raise _misconfigured(f"{KEY} has a space, or a character that is not ASCII.")
    try:
        seconds = float(_setting(TIMEOUT) or DEFAULT_TIMEOUT_SECONDS)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= MAX_TIMEOUT_SECONDS:
        raise _misconfigured(f"{TIMEOUT} must be a number above 0, up to {MAX_TIMEOUT_SECONDS}.")
    return url, model, key, seconds


def _misconfigured(message: str) -> ws.Rejected:
    return ws.Rejected("model_misconfigured", message)


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip()


@functools.cache
def _certificates() -> ssl.SSLContext:
    """Loading them blocks the loop, so it is done once."""
    import httpx

    return httpx.create_ssl_context()
