"""The routes, and the checks that come before them."""

import socket
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import cache
from http import HTTPStatus
from importlib.resources import files

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from wakebus.base.errors import BadUsage, Refused, WakebusError
from wakebus.base.redaction import redact
from wakebus.base.text import BODY_LIMIT
from wakebus.client.bus import Bus
from wakebus.console.dashboard import actions, pages
from wakebus.console.dashboard.access import Access, Visitor
from wakebus.console.dashboard.metrics import Metrics
from wakebus.console.dashboard.rendering import render
from wakebus.console.dashboard.snapshot import Snapshots
from wakebus.console.health import why_unhealthy

Reader = Callable[[pages.Visit], pages.Values]

# A visitor on this machine sees these without the password, less the text of any mail.
_STATE_PAGES = {
    "/": pages.overview,
    "/seats": pages.seats,
    "/spend": pages.spend,
    "/health": pages.health,
}
_PRIVATE_PAGES = {
    "/tasks": pages.tasks,
    "/mail": pages.mail,
    "/mail/{id}": pages.message,
    "/sessions/{seat}": pages.transcript,
    "/sessions/{seat}/{session}": pages.transcript,
}
_ASSETS = {
    "page.css": "text/css",
    "page.js": "text/javascript",
    "merge.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_LARGEST_ACTION = 3 * BODY_LIMIT  # JSON spells a newline or a quote in two bytes


def _refusal(message: str, code: HTTPStatus = HTTPStatus.FORBIDDEN) -> Response:
    return PlainTextResponse(f"{message}\n", code)


def _code_of(error: WakebusError, if_refused: HTTPStatus) -> HTTPStatus:
    if isinstance(error, BadUsage):
        return HTTPStatus.BAD_REQUEST
    return if_refused if isinstance(error, Refused) else HTTPStatus.SERVICE_UNAVAILABLE


def _asset_route(name: str) -> Route:
    data = (files("wakebus.console.dashboard") / "templates" / name).read_bytes()
    return Route(f"/{name}", lambda _: Response(data, media_type=_ASSETS[name]))


class Console:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._location = access.location
        self._snapshots = Snapshots(access.location)

    def application(self) -> Starlette:
        every_page = _STATE_PAGES | _PRIVATE_PAGES
        return Starlette(
            routes=[
                *(self._page_route(path, read) for path, read in every_page.items()),
                *map(_asset_route, _ASSETS),
                Route("/healthz", self._health),
                Route("/metrics", self._metrics),
                Route("/actions", self._act, methods=["POST"]),
            ],
            middleware=[
                Middleware(GZipMiddleware, compresslevel=1),  # The default is slow on /metrics.
                Middleware(BaseHTTPMiddleware, self._admit),
            ],
            exception_handlers={HTTPStatus.NOT_FOUND: self._not_found},
        )

    async def _admit(
        self, request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        visitor = request.state.visitor = self._access.visitor(request)
        if not self._access.accepts_host(request):
            response = _refusal("Use 127.0.0.1, localhost, or the host of dashboard.url.")
        elif visitor.is_signed_in and await run_in_threadpool(
            self._access.is_from_session, request
        ):
            response = _refusal("Only an operator can do this, and you are inside a session.")
        else:
            response = await answer(request)
            if visitor.password:
                self._access.remember(request, response, visitor.password)
        response.headers.update(_HEADERS)
        return response

    def _page_route(self, path: str, read: Reader) -> Route:
        def page(request: Request) -> Response:
            visitor: Visitor = request.state.visitor
            if visitor.is_signed_in or (visitor.is_local and path in _STATE_PAGES):
                return self._page(request, read)
            return self._render(request, "sign_in", HTTPStatus(200 if path == "/" else 403))

        return Route(path, page)

    def _page(self, request: Request, read: Reader) -> Response:
        with ExitStack() as stack:
            visit = pages.Visit(
                self._location.home,
                self._snapshots.latest(),
                request.state.visitor.is_signed_in,
                {**request.query_params, **request.path_params},
                cache(lambda: stack.enter_context(Bus.connect(self._location.url))),
            )
            try:
                values = read(visit)
            except WakebusError as error:
                code = _code_of(error, HTTPStatus.NOT_FOUND)
                return self._render(request, "notice", code, message=redact(str(error)))
        return self._render(
            request, read.__name__, HTTPStatus.OK, snapshot=visit.snapshot, **values
        )

    def _render(
        self, request: Request, name: str, code: HTTPStatus, /, **values: object
    ) -> Response:
        visitor: Visitor = request.state.visitor
        if "snapshot" not in values:
            may_see = visitor.is_signed_in or visitor.is_local
            values["snapshot"] = self._snapshots.latest() if may_see else None
        bus = self._location.home.path.name if values["snapshot"] else ""
        path = request.scope["path"]
        page = render(f"{name}.html", bus=bus, visitor=visitor, path=path, **values)
        return HTMLResponse(page, code)

    def _not_found(self, request: Request, error: Exception) -> Response:
        message = "There is no such page."
        return self._render(request, "notice", HTTPStatus.NOT_FOUND, message=message)

    def _health(self, request: Request) -> Response:
        trouble = why_unhealthy(self._snapshots.latest().status)
        body = {"healthy": not trouble, "reason": trouble or "The canaries passed recently"}
        return JSONResponse(body, HTTPStatus.SERVICE_UNAVAILABLE if trouble else HTTPStatus.OK)

    def _metrics(self, request: Request) -> Response:
        if not (request.state.visitor.is_local or request.state.visitor.is_signed_in):
            return _refusal("Through a proxy, this needs the header Authorization: Bearer TOKEN")
        metrics = generate_latest(Metrics(self._snapshots.latest()))
        return Response(metrics, media_type=CONTENT_TYPE_LATEST)

    async def _act(self, request: Request) -> Response:
        if not request.state.visitor.is_signed_in:
            return _refusal("You are signed out. Open the link that `cw dashboard` prints.")
        if not self._access.is_from_own_page(request):
            return _refusal("An action must be JSON, and come from the dashboard's own page.")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _LARGEST_ACTION:
                return _refusal("The text is over the limit of 1 MiB.", HTTPStatus(413))
        return await run_in_threadpool(self._perform, bytes(body))

    def _perform(self, body: bytes) -> Response:
        try:
            return PlainTextResponse(actions.perform(self._location, body))
        except WakebusError as error:
            return _refusal(redact(str(error)), _code_of(error, HTTPStatus.CONFLICT))
        finally:
            self._snapshots.forget()


def serve(access: Access, listening: socket.socket) -> None:
    """Until SIGINT or SIGTERM."""
    config = uvicorn.Config(
        Console(access).application(),
        access_log=False,  # A URL may hold the password.
        log_level="warning",
        proxy_headers=False,  # The true peer shows whether a request is a session's.
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=2,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listening])
