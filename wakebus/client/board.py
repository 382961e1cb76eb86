"""The board: shared keys that seats write, watch and promise."""

import builtins
from datetime import datetime
from typing import Any, NamedTuple

from wakebus.base.durations import spell_duration
from wakebus.base.text import checked_body, quoted
from wakebus.client.caller import Caller
from wakebus.db.connection import Locked


class Written(NamedTuple):
    key: str
    version: int
    watchers: int  # how many seats were told


class Entry(NamedTuple):
    key: str
    version: int  # 0 if it was never written
    value: str | None  # None if it was never written, or is deleted
    author: str | None
    written_at: datetime | None
    age: float | None  # seconds, by the database's clock
    error: str | None  # the value of KEY.error
    promised_by: list[str]

    @property
    def note(self) -> str:
        """The key's state in words, with its age, so that an old value is not taken for new."""
        when = f"by {self.author} {spell_duration(self.age or 0)} ago"
        if self.value is not None:
            parts = [f"{self.key} already has a value: version {self.version}, written {when}."]
        elif self.version:
            parts = [f"{self.key} has no value: it was deleted {when}."]
        elif self.promised_by or self.error is not None:
            parts = [f"{self.key} has no value yet."]
        else:
            parts = [f"Nobody has written or promised {self.key}. Check the name."]
        if self.promised_by:
            parts.append(f"A new value is promised by {', '.join(self.promised_by)}.")
        if self.error is not None:
            parts.append(f"Its last producer failed: see the key {self.key}.error")
        return " ".join(parts)


class Listed(NamedTuple):
    key: str
    version: int  # 0 if it has no value
    size: int | None  # bytes
    author: str | None
    age: float | None
    promised_by: list[str]
    watchers: int

    @property
    def note(self) -> str:
        parts = ["no value"]
        if self.age is not None:
            age = spell_duration(self.age)
            parts = [f"version {self.version}, {self.size} bytes, by {self.author} {age} ago"]
        if self.promised_by:
            parts.append(f"promised by {', '.join(self.promised_by)}")
        if self.watchers:
            parts.append(f"{self.watchers} watching")
        return "; ".join(parts)


class Version(NamedTuple):
    version: int
    value: str | None  # None for a deletion
    author: str
    written_at: datetime
    age: float

    def describe(self, longest: int | None = None) -> str:
        header = f"version {self.version} by {self.author}, {spell_duration(self.age)} ago"
        if self.value is None:
            return f"{header}, deleted"
        is_cut = longest is not None and len(self.value) > longest
        return f"{header}{', its start' * is_cut}\n{quoted(self.value[:longest])}"


def value_name(key: str) -> str:
    """What a refusal calls the key's value."""
    return f"The value of {key[:80]}"


class Board:
    def __init__(self, caller: Caller) -> None:
        self.caller = caller

    def set(self, key: str, value: str, *, if_version: int | None = None) -> Written:
        """Wakes the key's watchers. With `if_version`, refused unless the key is still at that
        version; 0 stands for a key with no value.
        """
        return self._write(key, checked_body(value, value_name(key)), if_version)

    def delete(self, key: str, *, if_version: int | None = None) -> Written:
        """Wakes the key's watchers, and keeps its history."""
        return self._write(key, None, if_version)

    def _write(self, key: str, value: str | None, if_version: int | None) -> Written:
        is_alone = not self.caller.in_transaction
        return Written(*self._call_with_lock("board_set", key, value, if_version, is_alone))

    def _call_with_lock(self, function: str, key: str, *arguments: object) -> tuple[Any, ...]:
        try:
            return self.caller.call(function, key, *arguments)[0]
        except Locked:
            raise Locked(
                f"The key {key} is locked by a transaction that is still open, so nothing changed.",
                "Try again when it has ended.",
            ) from None

    def get(self, key: str) -> Entry:
        """Also marks your mail about the key read."""
        return Entry(*self.caller.call("board_get", key)[0])

    def list(self, prefix: str = "", limit: int | None = None) -> builtins.list[Listed]:
        """The keys that have a value, a promise or a watcher, by name."""
        return [Listed(*row) for row in self.caller.call("board_list", prefix, limit)]

    def history(
        self, key: str, limit: int = 20, *, before: int | None = None
    ) -> builtins.list[Version]:
        """One page of versions, newest first."""
        return [Version(*row) for row in self.caller.call("board_history", key, limit, before)]

    def watch(self, key: str) -> Entry:
        """Every write after the returned version wakes this seat, until it unwatches."""
        return Entry(*self._call_with_lock("board_add_watch", key))

    def unwatch(self, key: str) -> bool:
        """Whether this seat was watching the key."""
        return bool(self.caller.value("board_drop_watch", key))

    def promise(self, key: str) -> Entry:
        """If the session ends without a new write of the key, the bus writes KEY.error."""
        return Entry(*self.caller.call("board_add_promise", key)[0])
