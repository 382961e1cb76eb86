"""The HTTP server: loopback only, and nothing but GET and HEAD."""

import re
import secrets
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from wakebus.base.errors import Refused, Unreachable
from wakebus.base.redaction import redact
from wakebus.console.dashboard import pages
from wakebus.console.dashboard.metrics import Metrics
from wakebus.console.dashboard.snapshot import Snapshots
from wakebus.console.health import why_unhealthy

Response = tuple[HTTPStatus, str, str | bytes]

HTML, TEXT = "text/html; charset=utf-8", "text/plain; charset=utf-8"
_ASSETS = {"/page.css": "text/css", "/page.js": "text/javascript", "/icon.svg": "image/svg+xml"}

# Another site can point a name of its own at 127.0.0.1. Any port will do, as with an SSH tunnel.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Dashboard(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, snapshots: Snapshots, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.snapshots = snapshots
        self.password = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_port}/?token={self.password}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a tab was closed
            super().handle_error(request, client_address)

    def answer(self, target: str) -> Response:
        path, _, query = target.partition("?")
        given = dict(parse_qsl(query)).get("token", "").encode()
        password = self.password if secrets.compare_digest(given, self.password.encode()) else None
        if path == "/":
            page = pages.status_page(self.snapshots.location, self.snapshots.latest(), password)
            return HTTPStatus.OK, HTML, page
        if path == "/healthz":
            return self._health()
        if path == "/metrics":
            metrics = generate_latest(Metrics(self.snapshots.latest()))
            return HTTPStatus.OK, CONTENT_TYPE_LATEST, metrics
        if path in _ASSETS:
            asset = files("wakebus.console.dashboard") / "templates" / path[1:]
            return HTTPStatus.OK, _ASSETS[path], asset.read_bytes()
        if match := re.fullmatch(r"/mail/([0-9]{1,18})", path):
            return self._mail(int(match[1]), password)
        return self._notice(HTTPStatus.NOT_FOUND, "There is no such page.", password)

    def _health(self) -> Response:
        trouble = why_unhealthy(self.snapshots.latest().status)
        reason = trouble or "The canaries passed recently"
        code = HTTPStatus.SERVICE_UNAVAILABLE if trouble else HTTPStatus.OK
        body = msgspec.json.encode({"healthy": not trouble, "reason": reason})
        return code, "application/json", body

    def _mail(self, mail_id: int, password: str | None) -> Response:
        if not password:
            message = "To see mail, open the URL that `cw dashboard` printed."
            return self._notice(HTTPStatus.FORBIDDEN, message, None)
        try:
            return HTTPStatus.OK, HTML, pages.mail_page(self.snapshots.location, mail_id, password)
        except Refused as error:
            return self._notice(HTTPStatus.NOT_FOUND, str(error), password)
        except Unreachable as error:
            return self._notice(HTTPStatus.SERVICE_UNAVAILABLE, redact(str(error)), password)

    def _notice(self, code: HTTPStatus, message: str, password: str | None) -> Response:
        return code, HTML, pages.notice_page(self.snapshots.location, message, password)


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard
    timeout = 10  # so that a silent client keeps no thread

    def do_GET(self) -> None:
        if _OWN_HOST.fullmatch(self.headers.get("Host", "")):
            code, kind, body = self.server.answer(self.path)
        else:
            code, kind, body = HTTPStatus.FORBIDDEN, TEXT, "Use 127.0.0.1 or localhost.\n"
        data = body.encode(errors="replace") if isinstance(body, str) else body
        self.send_response(code)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing, since a URL holds the password."""
