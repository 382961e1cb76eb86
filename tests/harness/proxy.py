"""Stands between a host and Postgres, so that a test can make connections go half-open."""

import socket
import threading
from contextlib import suppress
from urllib.parse import quote

from wakebus.db.connection import parse_url

SOCKET = ".s.PGSQL.5432"


class Wire:
    def __init__(self, client, server):
        self.ends = client, server
        self.is_silent = False
        self.greeting = b""  # holds the connection's application_name
        for source, target in (self.ends, reversed(self.ends)):
            threading.Thread(target=self._carry, args=(source, target), daemon=True).start()

    def _carry(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                self.greeting = self.greeting or data
                if not self.is_silent:
                    target.sendall(data)
        if not self.is_silent:
            self.cut()

    def cut(self):
        for end in self.ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()


class Proxy:
    def __init__(self, url, folder):
        self._target = parse_url(url)["host"]
        folder.mkdir(parents=True)
        self.url = url.replace(quote(self._target), quote(str(folder)))
        self.wires = []
        self._door = socket.socket(socket.AF_UNIX)
        self._door.bind(str(folder / SOCKET))
        self._door.listen(100)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while client := self._door.accept()[0]:
                server = socket.socket(socket.AF_UNIX)
                if server.connect_ex(f"{self._target}/{SOCKET}"):
                    client.close()
                    server.close()
                else:
                    self.wires = [*self._open(), Wire(client, server)]

    def _open(self):
        return [wire for wire in self.wires if wire.ends[0].fileno() != -1]

    def named(self, application):
        return [wire for wire in self._open() if application.encode() in wire.greeting]

    def go_silent(self, application):
        """Drops all that these connections carry, and tells neither end."""
        wires = self.named(application)
        for wire in wires:
            wire.is_silent = True
        return wires

    def close(self):
        with suppress(OSError):
            self._door.shutdown(socket.SHUT_RDWR)
        self._door.close()
        for wire in self.wires:
            wire.cut()
