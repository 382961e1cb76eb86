"""A client for an engine's HTTP port on loopback. It never goes through the user's proxy."""

import json
import socket
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any, Self
from urllib.parse import urlsplit

from wakebus.engines.events import Cause, Ended, Event, Json, Ready
from wakebus.engines.interface import Driver
from wakebus.engines.streams import Lines

TIMEOUT_SECONDS = 60


class HttpError(OSError):
    def __init__(self, path: str, status: int, body: str) -> None:
        super().__init__(f"its server answered {path} with status {status}: {body[:400]}")
        self.status = status


class HttpClient:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self.url = url
        self._address = urlsplit(url)
        self._headers = headers
        self._sender = ThreadPoolExecutor(1)
        self._subscriptions: list[socket.socket] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._sender.shutdown(wait=False, cancel_futures=True)
        for stream in self._subscriptions:
            stream.close()

    def call(self, path: str, body: Json | None = None) -> Any:
        """A POST, or without a body a GET."""
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        headers = self._headers | {"Content-Type": "application/json"}
        with closing(HTTPConnection(self._address.netloc, timeout=TIMEOUT_SECONDS)) as connection:
            try:
                connection.request(method, path, content, headers)
                response = connection.getresponse()
                text = response.read().decode(errors="replace")
            except HTTPException as error:
                raise ConnectionError(f"its server broke off the answer to {path}") from error
        if response.status >= 300:
            raise HttpError(path, response.status, text)
        return json.loads(text) if text.strip() else None

    def call_soon(self, path: str, body: Json) -> Future[Any]:
        """In order, and without waiting: a paused engine answers only when it is resumed."""
        return self._sender.submit(self.call, path, body)

    def subscribe(self, path: str) -> Lines:
        """Server-sent events, from the moment that this returns.

        They are read from the socket itself, so that `Pauser` can watch it. HTTP/1.0 keeps the
        server from cutting them into chunks.
        """
        headers = self._headers | {"Host": self._address.netloc}
        request = [f"GET {path} HTTP/1.0", *map(": ".join, headers.items()), "", ""]
        address = self._address.hostname, self._address.port or 80
        self._subscriptions.append(stream := socket.create_connection(address, TIMEOUT_SECONDS))
        stream.sendall("\r\n".join(request).encode())
        with stream.makefile("rb", buffering=0) as response:
            status = response.readline().decode(errors="replace").strip()
            while response.readline().strip():
                pass
        if " 200" not in status:
            raise ConnectionError(f"its server answered {path} with {status or 'nothing'}")
        return Lines(stream)

    def unsubscribe(self) -> None:
        """What the server has already sent can still be read."""
        for stream in self._subscriptions:
            with suppress(OSError):
                stream.shutdown(socket.SHUT_WR)


class HttpDriver(Driver):
    """For a server that is up already, and takes its prompts by POST."""

    def __init__(self, client: HttpClient) -> None:
        self._client = client
        self._is_ready = False
        self._prompting: Future[Any] | None = None

    def _prompt(self, path: str, body: Json) -> None:
        self._prompting = self._client.call_soon(path, body)

    def poll(self) -> Iterator[Event]:
        if not self._is_ready:
            self._is_ready = True
            yield Ready()
        if self._prompting and self._prompting.done():
            error, self._prompting = self._prompting.exception(), None
            if isinstance(error, HttpError):
                yield Ended(Cause.FAILED, str(error))
