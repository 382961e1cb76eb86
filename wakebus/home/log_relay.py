"""A program that copies its input to a log of bounded size: log_relay.py LOG [FD].

FD is a pipe that holds a replacement and then the texts to hide with it, separated by NUL bytes.

It outlives the listener with the session that it serves, and never fails that session: what a
full disk cannot take is dropped. It imports almost nothing, since every session has one.
"""

import os
import sys
import time

PART_SIZE = 5 << 20


class SecretFilter:
    """Hides secrets in a stream, in which one may be split between two reads."""

    def __init__(self, replacement: bytes, *secrets: bytes) -> None:
        """`secrets` come longest first."""
        self.replacement, self.secrets = replacement, secrets
        self.held = b""

    def feed(self, chunk: bytes) -> bytes:
        """Holds back an ending that may be the start of a secret. An empty chunk is the end."""
        data = self.held + chunk
        cut = self._safe_length(data) if chunk else len(data)
        data, self.held = data[:cut], data[cut:]
        for secret in self.secrets:
            data = data.replace(secret, self.replacement)
        return data

    def _safe_length(self, data: bytes) -> int:
        cut = len(data)
        for secret in self.secrets:
            start = data.find(secret[:1], max(len(data) - len(secret) + 1, 0), cut)
            while start >= 0 and not secret.startswith(data[start:]):
                start = data.find(secret[:1], start + 1, cut)
            if start >= 0:
                cut = start
        # Nor may the cut go through a whole secret.
        for secret in reversed(self.secrets):
            start = data.find(secret, max(cut - len(secret) + 1, 0), cut + len(secret) - 1)
            if start >= 0:
                cut = start
        return cut


class Log:
    def __init__(self, path: str) -> None:
        self.path = path
        self.fd: int | None = None

    def write(self, data: bytes) -> None:
        try:
            # A deleted file could not be rotated, and would fill the disk unseen.
            if self.fd is not None and not os.fstat(self.fd).st_nlink:
                self._close()
            if self.fd is None:
                os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)  # noqa: PTH103, PTH120
                self.fd = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            os.write(self.fd, data)
            if os.fstat(self.fd).st_size >= PART_SIZE:
                self._close()
                os.replace(self.path, self.path + ".1")  # noqa: PTH105
                self.write(b"")
                time.sleep(0.25)  # slows a flood, so that it cannot take a whole core
        except OSError:
            pass

    def _close(self) -> None:
        fd, self.fd = self.fd, None
        if fd is not None:
            os.close(fd)


def copy(source: int, path: str, secrets: SecretFilter) -> None:
    log = Log(path)
    log.write(b"")
    while chunk := os.read(source, 65536):
        log.write(secrets.feed(chunk))
    if last := secrets.feed(b""):
        log.write(last)


def main(path: str, secrets_fd: str | None = None) -> None:
    texts = [b""]
    if secrets_fd:
        with os.fdopen(int(secrets_fd), "rb") as pipe:
            texts = pipe.read().split(b"\0")
    copy(0, path, SecretFilter(*texts))


if __name__ == "__main__":
    main(*sys.argv[1:])
