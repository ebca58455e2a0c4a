"""On whose behalf a call or a read runs."""

from worldstore.declare.identity import ADMIN, Identity


class Caller:
    """`identity` is `None` for someone without a token, who may only read what is public."""

    __slots__ = ("admin", "identity", "logged")

    def __init__(self, identity: Identity | None) -> None:
        self.identity = identity
        self.admin = identity == ADMIN
        self.logged = None if identity is None or self.admin else bytes(identity)


ADMIN_CALLER = Caller(ADMIN)
ANONYMOUS = Caller(None)
