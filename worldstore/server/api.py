"""The FastAPI application, for every route but calls. Its own refusals are raised as worldstore errors."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, NoReturn

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.types import ASGIApp

from worldstore.errors import InvalidArguments, NotFound, quote, suggest
from worldstore.server import access_routes, asset_route, history_routes, read_routes, sql_route, status_routes
from worldstore.server.failures import BadRequest, WrongMethod
from worldstore.server.openapi import BATCH_PATH, CALL_PREFIX, build_document
from worldstore.server.route_parts import Asker, json_response
from worldstore.server.services import Services

_ROUTERS = (
    status_routes.router,
    sql_route.router,
    read_routes.router,
    history_routes.router,
    access_routes.router,
    asset_route.router,
)
_DOCUMENT_PATH = "/openapi.json"


class _Api(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        """Without the outermost layer, which would answer every exception with a 500 of its own."""
        return ExceptionMiddleware(AsyncExitStackMiddleware(self.router), self.exception_handlers)


def build_api(services: Services) -> ASGIApp:
    api = _Api(
        title=services.gateway.config.name,
        version=version("worldstore"),
        openapi_url=None,  # The document depends on the caller, and the pages for it load scripts from elsewhere.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        dependencies=[Depends(_check_parameter_names)],
        exception_handlers={HTTPException: _refuse_route, RequestValidationError: _refuse_value},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in _ROUTERS:
        api.include_router(router)

    @api.get(_DOCUMENT_PATH, include_in_schema=False)
    async def document(asker: Asker) -> Response:
        def build() -> Response:
            return json_response(build_document(api.openapi(), asker.access.schema(), asker.caller))

        return await services.reads.run(build)

    return api


async def _check_parameter_names(request: Request) -> None:
    valid = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in valid:
            message = f"There is no query parameter {quote(name)}."
            raise InvalidArguments("unknown_parameter", message, suggest(name, valid))
        if len(request.query_params.getlist(name)) > 1:
            raise InvalidArguments("repeated_parameter", f"The query parameter {name!r} is given more than once.")


async def _refuse_route(request: Request, error: HTTPException) -> NoReturn:
    path = request.scope["path"]
    routes = [route for router in _ROUTERS for route in router.routes if isinstance(route, APIRoute)]
    if error.status_code == 405:
        # The router tells of the first route with this path only.
        methods = {method for route in routes if route.path_regex.match(path) for method in route.methods or ()}
        allowed = ", ".join(sorted(methods)) or (error.headers or {})["Allow"]
        raise WrongMethod(request.method, allowed.replace("GET", "GET, HEAD"))
    if error.status_code != 404:
        raise BadRequest("invalid_http", str(error.detail))
    paths = [*(route.path for route in routes), CALL_PREFIX + "{reducer}", BATCH_PATH, _DOCUMENT_PATH]
    hint = suggest(path, paths) or f"{_DOCUMENT_PATH} lists the routes."
    raise NotFound("unknown_route", f"There is no route {quote(path)}.", hint)


async def _refuse_value(request: Request, error: RequestValidationError) -> NoReturn:
    detail: Mapping[str, Any] = error.errors()[0]
    name = detail["loc"][-1]
    if detail["type"] == "missing":
        raise InvalidArguments("missing_argument", f"The query parameter {name!r} is needed.")
    code = "wrong_type" if detail["type"].endswith(("_parsing", "_mismatch")) else "out_of_range"
    raise InvalidArguments(code, f"{name} is {quote(detail['input'])}. {detail['msg']}.")
