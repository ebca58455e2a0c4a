"""`world.tokens` and `world.bans`. Each method gives what its route does, once the change is durable."""

from collections.abc import Callable
from typing import Any

from worldstore.declare.identity import ADMIN, TOKEN_NAME_PATTERN, Identity, token_name
from worldstore.declare.json_form import time_to_json
from worldstore.declare.module import Module
from worldstore.declare.roles import BUILTIN_ROLES
from worldstore.errors import InvalidArguments, quote, suggest
from worldstore.storage.registry import Ban, Registry, ServiceToken

MAX_REASON_CHARACTERS = 200


def check_role(module: Module, role: Any) -> str:
    granted = [*(table.read_by for table in module.tables), *(each.allow for each in module.reducers.values())]
    known = sorted(set(BUILTIN_ROLES).union(*granted))
    if not isinstance(role, str) or role not in known:
        hint = suggest(role, known) or f"The roles are {', '.join(known)}. Naming one in allow= or read_by= makes it."
        raise InvalidArguments("unknown_role", f"There is no role {quote(role)}.", hint)
    return role


class _Desk:
    def __init__(self, registry: Registry, check_usable: Callable[[], object] = lambda: None) -> None:
        self._kept, self._check_usable = registry, check_usable

    @property
    def _registry(self) -> Registry:
        self._check_usable()
        return self._kept


class ServiceTokens(_Desk):
    def __init__(
        self, registry: Registry, module: Callable[[], Module], check_usable: Callable[[], object] = lambda: None
    ) -> None:
        super().__init__(registry, check_usable)
        self._module = module

    def create(self, name: str, role: str) -> dict[str, Any]:
        """Its `token` is the secret, which is never shown again."""
        role = check_role(self._module(), role)
        token, secret = self._registry.create(check_token_name(name), role)
        return {**_token_to_json(token), "token": secret}

    def revoke(self, name: str) -> dict[str, Any]:
        return _token_to_json(self._registry.revoke(check_token_name(name)))

    def list(self) -> list[dict[str, Any]]:
        """Oldest first, with those that were revoked."""
        return [_token_to_json(token) for token in self._registry.tokens()]


class Bans(_Desk):
    def add(self, identity: str, reason: str = "") -> dict[str, Any]:
        """The player is told the `reason`. Banning again replaces it."""
        banned = str(Identity(identity))
        if banned == ADMIN:
            raise InvalidArguments("invalid_ban", "The admin cannot be banned.")
        if (name := token_name(banned)) is not None:
            raise InvalidArguments("invalid_ban", f"That identity is the token {quote(name)}.", "Revoke it instead.")
        if not isinstance(reason, str) or len(reason) > MAX_REASON_CHARACTERS or not reason.isprintable():
            message = f"A reason is one line of at most {MAX_REASON_CHARACTERS} characters, not {quote(reason)}."
            raise InvalidArguments("invalid_ban", message)
        return _ban_to_json(banned, self._registry.ban(banned, reason))

    def remove(self, identity: str) -> dict[str, Any]:
        self._registry.unban(lifted := str(Identity(identity)))
        return {"unbanned": lifted}

    def list(self) -> list[dict[str, Any]]:
        return [_ban_to_json(*each) for each in self._registry.bans().items()]


def check_token_name(name: Any) -> str:
    if not isinstance(name, str) or not TOKEN_NAME_PATTERN.fullmatch(name) or name.lower() == "admin":
        hint = "It is a letter or a digit, and up to 23 more letters, digits and _.- and is not admin."
        raise InvalidArguments("invalid_name", f"{quote(name)} cannot be a token's name.", hint)
    return name


def _token_to_json(token: ServiceToken) -> dict[str, Any]:
    times = {"created": time_to_json(token.created), "revoked": token.revoked and time_to_json(token.revoked)}
    return {"name": token.name, "role": token.role, "identity": token.identity, **times}


def _ban_to_json(identity: str, ban: Ban) -> dict[str, Any]:
    return {"identity": identity, "reason": ban.reason, "time": time_to_json(ban.time)}
