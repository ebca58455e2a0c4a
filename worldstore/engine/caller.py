"""On whose behalf a call or a read runs."""

from worldstore.declare.identity import ADMIN, Identity


class Caller:
    """`identity` is `None` for someone without a token, who may only read what is public. A service has a `role`."""

    __slots__ = ("admin", "identity", "logged", "rank", "role", "until")

    def __init__(self, identity: Identity | None, role: str | None = None, until: float | None = None) -> None:
        self.identity = identity
        self.role = role
        self.until = until
        """When their connections end, in seconds since 1970."""
        self.admin = identity == ADMIN
        self.rank: str | bool = role or self.admin
        """Callers of one rank may call the same reducers."""
        self.logged = None if identity is None or self.admin else bytes(identity)


ADMIN_CALLER = Caller(ADMIN)
ANONYMOUS = Caller(None)
