"""The HTTP service: a route for each call, and one page."""

import base64
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from spurious.core.errors import HoldoutClosed, InputError, SpuriousError, StorageError
from spurious.core.extras import needs_extra
from spurious.holdout import calls, report
from spurious.holdout.caller import Caller
from spurious.holdout.ledger.ledger import open_ledger
from spurious.holdout.remote import limits, wire
from spurious.holdout.remote.description import describe
from spurious.holdout.remote.desk import Desk
from spurious.holdout.remote.limits import Refusal, Throttle

with needs_extra("server"):
    import anyio
    import uvicorn
    from fastapi import FastAPI, Request, Response
    from starlette.requests import ClientDisconnect

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
}
_Endpoint = Callable[[Request], Awaitable[Response]]


def application(desk: Desk, *, public: bool = False) -> FastAPI:
    # The usual pages of documentation would load scripts from elsewhere.
    app = FastAPI(openapi_url=f"{wire.PREFIX}openapi.json", docs_url=None, redoc_url=None)
    app.openapi = describe  # type: ignore[method-assign]
    throttle, drawer = Throttle(), anyio.Lock()
    submitters, owners = (anyio.CapacityLimiter(limits.WRITERS) for _ in range(2))

    async def identify(token: str) -> Caller:
        caller = await anyio.to_thread.run_sync(desk.caller, token)
        if caller.who:
            throttle.admit(caller.who)
        return caller

    def endpoint(kind: type[calls.Call[Any]]) -> _Endpoint:
        async def answer(request: Request) -> Response:
            caller = await identify(_token(request))
            content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
            desk.require_role(caller, kind, content_type)
            most = limits.ENTRY_BYTES if desk.grades(kind, content_type) else limits.TABLE_BYTES

            async def work(threads: anyio.CapacityLimiter | None) -> Response:
                body = b"" if wire.is_get(kind) else await _body(request, most)
                asked = caller, _call(kind, request, body, content_type), body, content_type
                return _reply(
                    request, await anyio.to_thread.run_sync(desk.answer, *asked, limiter=threads)
                )

            if kind.reads_only:
                return await work(None)
            with throttle.writing(caller.who):
                return await work(submitters if caller.who else owners)

        return answer

    for kind in calls.CALLS:
        method = "GET" if wire.is_get(kind) else "POST"
        app.add_api_route(wire.PREFIX + kind.route, endpoint(kind), methods=[method])

    @lru_cache(1)
    def drawn(state: object) -> str:
        return report.page(calls.GetStatus().run(Caller(desk.path)), desk.path.name)

    def current_page() -> str:
        with open_ledger(desk.path) as ledger:
            state = ledger.head, ledger.final() is None, ledger.run() is None
        return drawn(state)

    @app.get("/")
    async def page(request: Request) -> Response:
        if not public:
            await identify(_token(request, basic=True))
        async with drawer:
            html = await anyio.to_thread.run_sync(current_page)
        return Response(html, media_type="text/html", headers=_HEADERS)

    @app.exception_handler(SpuriousError)
    async def refuse(request: Request, error: SpuriousError) -> Response:
        status, headers = 409 if isinstance(error, HoldoutClosed) else 400, {}
        if isinstance(error, StorageError):
            status, error = 503, StorageError(str(error).replace(str(desk.path), "the holdout"))
        if isinstance(error, Refusal):
            status, headers = error.status, {"Retry-After": "1"} if error.wait else {}
        if status == 401:
            on_page = request.url.path == "/"
            headers["WWW-Authenticate"] = 'Basic realm="token as password"' if on_page else "Bearer"
        return _reply(request, wire.Problem.of(error), status, headers)

    return app


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Serve until stopped. Requests are not logged, as a careless one may hold a token."""
    config = uvicorn.Config(
        app, lifespan="off", access_log=False, log_level="warning", server_header=False
    )
    uvicorn.Server(config).run([listener])


def _token(request: Request, *, basic: bool = False) -> str:
    """Only the page takes a browser's password, which other sites could make it send."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if basic and scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).decode().partition(":")[2]
    return value.strip() if scheme.lower() == "bearer" else ""


async def _body(request: Request, most: int) -> bytes:
    too_large = Refusal(413, f"the request is past the limit of {most:,} bytes")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise too_large
    except ClientDisconnect:
        raise Refusal(400, "the request was cut short") from None
    return bytes(body)


def _call(kind: type[calls.Call[Any]], request: Request, body: bytes, content_type: str) -> Any:
    """A call that comes with a table has its options in the query, and any other in the body."""
    try:
        if issubclass(kind, calls.Upload):
            query = request.query_params
            options = {key: query.getlist(key) if key == "select" else query[key] for key in query}
            return msgspec.convert(options, kind, strict=False)
        if content_type == wire.PACKED:
            return msgspec.msgpack.decode(body, type=kind)
        return msgspec.json.decode(body or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal(422, f"the request does not fit {kind.route}: {str(error)[:200]!r}") from None


def _reply(
    request: Request, result: object, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    headers = _HEADERS | (headers or {})
    if wire.PACKED in request.headers.get("accept", ""):
        return Response(msgspec.msgpack.encode(result), status, headers, wire.PACKED)
    record = msgspec.to_builtins(result)
    record = result.summary | record if hasattr(result, "summary") else record
    return Response(msgspec.json.encode(record) + b"\n", status, headers, "application/json")
