"""A scripted model on loopback. A script maps each request to text, a `Call` or an `Error`."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.engines.dialects import BY_PATH


@dataclass
class Error:
    message: str
    status: int = 400
    headers: dict = field(default_factory=dict)
    details: dict = field(default_factory=dict)  # more fields of the error


@dataclass
class Request:
    history: list[tuple[str, str]]
    body: dict
    arrived: float

    @property
    def news(self):
        """What the model has not yet responded to, as (role, text)."""
        spoken = [n for n, (role, _) in enumerate(self.history) if role == "assistant"]
        return self.history[spoken[-1] + 1 :] if spoken else self.history

    def mentions(self, text):
        return any(text in entry for _, entry in self.history)


class Model(ThreadingHTTPServer):
    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.requests = []
        self.billed, self.side_requests = [], []  # the bodies of those that were answered
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        arrived = time.perf_counter()
        dialect = BY_PATH.get(urlsplit(self.path).path)
        if dialect is None:
            self.send_error(404)
            return
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step = "A title"  # Side requests offer no tools, and stay out of the script.
        if body.get("tools"):
            request = Request(list(dialect.history(body)), body, arrived)
            self.server.requests.append(request)
            step = self.server.script(request)
        if isinstance(step, Error):
            error = {"type": "invalid_request_error", "message": step.message} | step.details
            text = json.dumps({"type": "error", "error": error})
            self.respond(step.status, "application/json", text, step.headers)
        else:
            (self.server.billed if body.get("tools") else self.server.side_requests).append(body)
            self.respond(200, "text/event-stream", dialect.stream(step, body))

    def respond(self, status, content_type, text, headers=()):
        with suppress(ConnectionError):  # The test may have ended the engine meanwhile.
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(text.encode())))
            for name, value in dict(headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass
