"""A client for an engine's HTTP control port."""

from collections.abc import Iterator
from typing import Any

import requests

from wakebus.engines.interface import Json, json_lines

TIMEOUT_SECONDS = 30


class Control(requests.Session):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.url = url
        self.trust_env = False  # The user's proxy must not be handed the secret.

    def call(self, path: str, body: Json) -> Any:
        response = self.post(self.url + path, json=body, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        return response.json() if response.content else None

    def subscribe(self, path: str) -> Iterator[Json]:
        """Server-sent events, from the moment that this returns."""
        response = self.get(self.url + path, stream=True, timeout=(TIMEOUT_SECONDS, None))
        response.raise_for_status()
        lines = response.iter_lines(chunk_size=None)
        return json_lines(line.decode().removeprefix("data: ") for line in lines)
