"""The web application: routes, the token, and the limits on a request. It logs no value."""

import hmac
import ipaddress
import logging
import re
import traceback
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import anyio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from tabwright.server.openapi import schema_of
from tabwright.server.service import Refusal, Service, as_bytes

_SECONDS_FOR_BODY = 30
_THREADS = 2
"""More would only share the cores, and each holds a request's rows in memory."""
_DRAINED = 20
"""How many times the limit is read and dropped, since many clients listen only once they have sent all."""
_log = logging.getLogger("uvicorn.error")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def create_app(service: Service, token: str | None) -> Starlette:
    schema, threads = as_bytes(schema_of(service, bool(token))), anyio.CapacityLimiter(_THREADS)

    async def predict(request: Request) -> bytes:
        _admit(request, token)
        body = await _body_of(request, service.limits.max_megabytes)
        reasons = request.query_params.get("reasons", "0")
        if service.is_quick(body, reasons):  # Passing it to a thread and back would take longer.
            return service.answer(body, reasons)
        return await anyio.to_thread.run_sync(service.answer, body, reasons, limiter=threads)

    async def openapi(request: Request) -> bytes:
        _admit(request, token)
        return schema

    async def health(request: Request) -> bytes:
        return as_bytes({"status": "ok"})

    def unrouted(request: Request, error: Any) -> Response:
        message = f"{error.detail}. Use POST /predict, GET /health or GET /openapi.json."
        return _refused(Refusal(error.status_code, message), error.headers)

    routes = [
        Route("/predict", _endpoint(predict), methods=["POST"]),
        Route("/health", _endpoint(health)),
        Route("/openapi.json", _endpoint(openapi)),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: unrouted})


def _endpoint(work: Callable[[Request], Awaitable[bytes]]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            return Response(await work(request), media_type="application/json")
        except Refusal as refusal:
            return _refused(refusal, {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None)
        except Exception as error:  # Its message may quote a value, so only its place is logged.
            _log.error("%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            return _refused(Refusal(500, "The server failed. Its log says where."))

    return endpoint


def _refused(refusal: Refusal, headers: Mapping[str, str] | None = None) -> Response:
    return Response(as_bytes(refusal.body), refusal.status, headers, "application/json")


def _admit(request: Request, token: str | None) -> None:
    if token:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode("latin-1"), token.encode()):
            raise Refusal(401, "Send the token in the header `Authorization: Bearer TOKEN`.")
    # A web page can point a name of its own at loopback, and the browser would then let it read the answers.
    elif not is_loopback(re.sub(r":\d*$", "", request.headers.get("host", "localhost"))):
        raise Refusal(400, "With no token, the header `Host` must be localhost or a loopback address.")


async def _body_of(request: Request, megabytes: float) -> bytes:
    most, size, parts = megabytes * 1_000_000, 0, []
    try:
        with anyio.fail_after(_SECONDS_FOR_BODY):
            if int(request.headers.get("content-length", 0)) > _DRAINED * most:
                size = int(most) + 1
            else:
                async for part in request.stream():
                    size += len(part)
                    if size <= most:
                        parts.append(part)
                    elif size > _DRAINED * most:
                        break
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, f"The body did not come whole within {_SECONDS_FOR_BODY} seconds.") from None
    if size > most:
        raise Refusal(413, f"A request may be {megabytes:g} MB at most. Split it.")
    return b"".join(parts)
