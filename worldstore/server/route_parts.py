"""What a FastAPI route is given, and how it replies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from worldstore.engine.caller import Caller
from worldstore.server.replies import encode_json
from worldstore.server.services import Services
from worldstore.world.access import Access


@dataclass(frozen=True)
class _Asker:
    caller: Caller
    services: Services

    @property
    def access(self) -> Access:
        return self.services.gateway.access(self.caller)

    async def read(self, read: Callable[[], Any]) -> Response:
        """Reply with what `read` gives. It runs, and is encoded, off the event loop."""
        return await self.services.reads.run(lambda: json_response(read()))


async def _asker(request: Request) -> _Asker:
    return _Asker(request.scope["caller"], request.scope["services"])


Asker = Annotated[_Asker, Depends(_asker)]


def json_response(value: Any, status: int = 200) -> Response:
    return Response(encode_json(value), status, media_type="application/json")
