"""`Bus.control`: what an operator does to seats. `None` for a seat means every agent's."""

from datetime import datetime
from typing import NamedTuple

from wakebus.client.caller import Caller


class Stopped(NamedTuple):
    seat: str
    session: int | None
    host: str | None
    pid: int | None
    birth: str | None


class Token(NamedTuple):
    id: int
    seat: str
    created_at: datetime


class Control:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def pause(self, seat: str | None) -> list[str]:
        return list(self._caller.value("pause_seats", seat))

    def resume(self, seat: str | None) -> list[str]:
        return list(self._caller.value("resume_seats", seat))

    def stop(self, seat: str | None) -> list[Stopped]:
        """Pauses and revokes the tokens at once. Each host's listener then ends the processes."""
        return [Stopped(*row) for row in self._caller.call("stop_seats", seat)]

    def reset(self, seat: str) -> None:
        self._caller.call("reset_seat", seat)

    def move(self, seat: str, host: str, *, new_host: bool = False) -> None:
        """Refused for a host that has never run a listener, unless `new_host` is set."""
        self._caller.call("move_seat", seat, host, new_host)

    def retire_host(self, host: str) -> list[str]:
        """Forgets a host that is gone for good. Returns the seats that were retired with it."""
        return list(self._caller.value("retire_host", host))

    def release(self, request: int | None = None) -> list[int]:
        return list(self._caller.value("release_held", request))

    def create_token(self, seat: str) -> str:
        return str(self._caller.value("create_token", seat))

    def tokens(self) -> list[Token]:
        return [Token(*row) for row in self._caller.call("list_tokens")]

    def revoke_token(self, token_id: int) -> None:
        self._caller.call("revoke_token", token_id)
