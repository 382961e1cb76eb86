"""Where the bus is: its database, and its home and host name on this machine.

`cw up` records the location that it applied, and other commands use that record. So they need not
parse the file, and `cw stop` works while the file is half edited.
"""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from wakebus.base.errors import BadUsage
from wakebus.config import FILE_NAME, find_config
from wakebus.home.paths import Home, data_folder, short_hash, write_private

if TYPE_CHECKING:
    from wakebus.config.settings import Config

AS_APPLIED = "CW_AS_APPLIED"


def record_path(config_path: Path) -> Path:
    return data_folder() / ".applied" / f"{short_hash(config_path)}.json"


def keep_applied_copy(config_path: Path) -> None:
    write_private(record_path(config_path).with_suffix(".yaml"), config_path.read_bytes())


def copy_to_read(config_path: Path) -> Path | None:
    """A service manager's restart is not the operator's word, so it must not apply an edit."""
    copy = record_path(config_path).with_suffix(".yaml")
    return copy if os.environ.get(AS_APPLIED) and copy.exists() else None


class Location(NamedTuple):
    config_path: Path
    home: Home
    host: str
    url: str
    listen_url: str
    embedded: bool

    def __repr__(self) -> str:
        return f"Location({self.config_path})"  # the URLs may hold passwords

    @classmethod
    def of(cls, config_path: Path, config: "Config") -> Self:
        """As the file and the environment say now."""
        home = Home(data_folder() / config.name)
        named = os.environ.get("CW_DATABASE_URL") or config.database
        url = named or home.postgres_url()
        listen_url = os.environ.get("CW_LISTEN_DATABASE_URL") or config.listen_database or url
        return cls(
            config_path, home, config.host or home.default_host(), url, listen_url, not named
        )

    @classmethod
    def applied(cls, config_path: Path) -> Self | None:
        try:
            saved = json.loads(record_path(config_path).read_text())
        except (OSError, ValueError):
            return None
        return cls(config_path, Home(Path(saved.pop("home"))), **saved)

    def record(self) -> None:
        saved = self._asdict() | {"home": str(self.home.path)}
        del saved["config_path"]
        write_private(record_path(self.config_path), json.dumps(saved))

    def forget(self) -> None:
        record_path(self.config_path).unlink(missing_ok=True)

    def is_same_bus(self, other: "Location") -> bool:
        return (self.home.path, *self[2:5]) == (other.home.path, *other[2:5])


def _config_of_session_above() -> Path | None:
    from wakebus.home.session_notes import note_above

    note = note_above()
    return Path(note.config) if note else None


def require_config() -> Path:
    path = find_config() or _config_of_session_above()
    if path is None:
        raise BadUsage(
            f"There is no {FILE_NAME} in this folder or above it. Run `cw init`, or set CW_CONFIG."
        )
    return path


def load_config(path: Path | None = None) -> "tuple[Config, Location]":
    """Reads the file afresh, for the commands that apply or check it."""
    from wakebus.config.reading import read_config

    path = path or require_config()
    config = read_config(path, copy_to_read(path))
    return config, Location.of(path, config)


def locate() -> Location:
    path = require_config()
    location = Location.applied(path) or load_config(path)[1]
    named = os.environ.get("CW_DATABASE_URL")
    if named and named != location.url:
        listen_url = os.environ.get("CW_LISTEN_DATABASE_URL") or named
        return location._replace(url=named, listen_url=listen_url, embedded=False)
    return location


def database_urls() -> tuple[str, str]:
    """The URLs for queries and for LISTEN. With CW_DATABASE_URL, no file is needed."""
    named = os.environ.get("CW_DATABASE_URL")
    if named and (os.environ.get("CW_TOKEN") or find_config() is None):
        return named, os.environ.get("CW_LISTEN_DATABASE_URL") or named
    location = locate()
    return location.url, location.listen_url
