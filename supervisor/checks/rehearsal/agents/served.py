"""Plays an engine that the runner drives over HTTP, on loopback."""

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from wakebus.supervisor.checks.rehearsal.agents.agent import GONE, Agent, Json
from wakebus.supervisor.checks.rehearsal.trial.puppets import Arrivals, await_exit


class ServedAgent(Agent):
    _retries = 0

    def _serve(self, login: tuple[str, str], answer: object = None) -> int:
        """Returns the port. Each call with the `login` header gets the same answer."""
        self.calls: list[tuple[str, Json]] = []
        self._new_calls: Arrivals[tuple[str, Json]] = Arrivals()
        agent, server = self, socket.create_server(("127.0.0.1", 0))

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                if self.headers[login[0]] != login[1]:
                    return self.send_error(401)
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                if GONE in f"{self.path} {body!r}":
                    agent._new_calls.add((GONE, {}))
                    return self.send_error(404)
                if is_stream := self.path.startswith("/event"):
                    agent._events = self.connection.dup()
                self.send_response(200)
                self.end_headers()
                if not is_stream:
                    self.wfile.write(json.dumps(answer).encode())
                agent._new_calls.add((self.path, json.loads(body or "{}")))
                return None

            do_GET = do_POST

        def accept() -> None:
            while True:
                connection, address = server.accept()
                with connection, suppress(OSError):
                    Handler(connection, address, None)  # type: ignore[arg-type]

        self._events: socket.socket
        threading.Thread(target=accept, daemon=True).start()
        return int(server.getsockname()[1])

    def _next_call(self, is_wanted: Callable[[str], bool]) -> Json:
        while True:
            self.calls.append(call := self._new_calls.take("the runner to call its engine"))
            if is_wanted(call[0]) or call[0] == GONE:
                return call[1]

    def emit(self, **message: object) -> None:
        self._events.sendall(f"data: {json.dumps(message)}\n\n".encode())

    def _leave(self) -> None:
        await_exit(self.puppet.process)
        self._events.close()
