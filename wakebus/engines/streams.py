"""Lines of JSON, to and from an engine's pipes, sockets and files."""

import json
import os
import select
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Protocol

from wakebus.engines.events import Json

CHUNK_BYTES = 65536
MOST_CHUNKS = 100


class Readable(Protocol):
    def fileno(self) -> int: ...


class Lines:
    """Whole lines from a pipe or a socket. Iterating waits for them, and `read` does not."""

    def __init__(self, source: Readable) -> None:
        self._source = source
        self._partial = bytearray()
        self.has_ended = False
        os.set_blocking(source.fileno(), False)

    def fileno(self) -> int:
        return self._source.fileno()

    def read(self) -> list[str]:
        try:
            chunk = os.read(self.fileno(), CHUNK_BYTES)
        except BlockingIOError:
            return []
        except ConnectionError:
            chunk = b""
        self.has_ended = not chunk
        self._partial += chunk
        if chunk and b"\n" not in chunk:
            return []
        *lines, self._partial = (self._partial if chunk else self._partial + b"\n").split(b"\n")
        return [line.decode(errors="replace") for line in lines if line.strip()]

    def read_all(self) -> list[str]:
        """What has arrived, up to a limit, so that a flood cannot keep the caller here."""
        lines: list[str] = []
        for _ in range(MOST_CHUNKS):
            if not self.is_readable():
                break
            lines += self.read()
        return lines

    def is_readable(self, timeout: float | None = 0) -> bool:
        return not self.has_ended and bool(select.select([self], [], [], timeout)[0])

    def __iter__(self) -> Iterator[str]:
        while self.is_readable(None):
            yield from self.read()


class GrowingFile:
    """A file of JSON lines that an engine appends to."""

    def __init__(self, path: Path, *, from_start: bool = True) -> None:
        self._path = path
        self._offset = 0
        if not from_start:
            with suppress(FileNotFoundError):
                self._offset = path.stat().st_size

    def read(self) -> list[Json]:
        """The objects added since the last call."""
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                whole, newline, _ = file.read().rpartition(b"\n")
        except FileNotFoundError:
            return []
        self._offset += len(whole + newline)
        return list(filter(None, map(parse, whole.decode(errors="replace").split("\n"))))


def parse(line: str) -> Json | None:
    """The object in a line or a server-sent event. Engines print plain text there too."""
    line = line.removeprefix("data: ")
    if line.startswith("{"):
        with suppress(ValueError):
            message: Json = json.loads(line)
            return message
    return None


def send(pipe: IO[bytes], line: str) -> None:
    """If the program has gone, its output and its exit status say why."""
    with suppress(BrokenPipeError, ValueError):
        pipe.write(line.encode() + b"\n")
        pipe.flush()


def close(pipe: IO[bytes]) -> None:
    with suppress(BrokenPipeError):
        pipe.close()


def text_of(content: str | list[Json] | None) -> str:
    """A tool's result is text, or a list of blocks as in MCP."""
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content)
    return content or ""
