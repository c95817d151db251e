"""Routes that read a program's body as JSON, whatever type it declares. `curl -d` declares a form."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders


class _JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def as_json(request: Request) -> Response:
            if "origin" not in request.headers:  # a browser's form must not pass for JSON
                MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(Request(request.scope, request.receive))

        return as_json


def json_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=_JsonRoute)
