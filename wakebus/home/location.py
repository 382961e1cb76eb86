"""Where the bus is, and which config it runs on.

Only the commands that apply or check wakebus.yaml read it, with `load_config`. All others use what
was last applied, through `applied_config` or `locate`. So an edit has no effect before `cw up`, and
`cw stop` works while the file is half edited.
"""

import json
import os
from pathlib import Path
from typing import NamedTuple, Self

from wakebus.base.errors import BadUsage
from wakebus.config import FILE_NAME, find_config
from wakebus.home.paths import Home, data_folder, short_hash, write_private
lazy from wakebus.config.reading import read_config
lazy from wakebus.config.settings import Config
lazy from wakebus.home.session_notes import note_above

# Set for a daemon that a service manager starts, which must not apply an edit.
AS_APPLIED = "CW_AS_APPLIED"


def record_path(config_path: Path) -> Path:
    """The file that holds the location, from `cw up` until `cw down`."""
    return data_folder() / ".applied" / f"{short_hash(config_path)}.json"


def applied_copy(config_path: Path) -> Path:
    """The file that holds the text that was last applied. It stays after `cw down`."""
    return record_path(config_path).with_suffix(".yaml")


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
    def of(cls, config_path: Path, config: Config) -> Self:
        """As that config and the environment say."""
        home = Home(data_folder() / config.name)
        _refuse_home_of_another(home, config_path)
        named = os.environ.get("CW_DATABASE_URL") or config.database
        url = named or home.postgres_url()
        listen_url = os.environ.get("CW_LISTEN_DATABASE_URL") or config.listen_database or url
        return cls(
            config_path, home, config.host or home.default_host(), url, listen_url, not named
        )

    @classmethod
    def applied(cls, config_path: Path) -> Self | None:
        """None before the first `cw up`, and after `cw down`."""
        try:
            saved = json.loads(record_path(config_path).read_text())
        except OSError, ValueError:
            return None
        location = cls(config_path, Home(Path(saved.pop("home"))), **saved)
        return location if location.home.owner() in (None, config_path) else None

    def record(self) -> None:
        saved = self._asdict() | {"home": str(self.home.path)}
        del saved["config_path"]
        write_private(record_path(self.config_path), json.dumps(saved))

    def forget(self) -> None:
        record_path(self.config_path).unlink(missing_ok=True)

    def claim_home(self) -> None:
        """From now on, another project with the same name is refused."""
        _refuse_home_of_another(self.home, self.config_path)
        self.home.set_owner(self.config_path)

    def is_same_bus(self, other: Location) -> bool:
        return (self.home.path, *self[2:5]) == (other.home.path, *other[2:5])


def _refuse_home_of_another(home: Home, config_path: Path) -> None:
    """Two projects with one name would share a database, and could stop each other's seats."""
    owner = home.owner()
    if owner and owner != config_path and _still_uses(owner, home):
        raise BadUsage(
            f"name: {home.path.name} is already the name of the bus in {owner}. "
            "Choose another name, or set CW_CONFIG to that file."
        )


def _still_uses(config_path: Path, home: Home) -> bool:
    """False once that project has been moved, deleted or renamed."""
    running = Location.applied(config_path)
    if running and running.home.path == home.path and config_path.parent.exists():
        return True
    try:
        return read_config(config_path).name == home.path.name
    except BadUsage:
        return config_path.exists()


def _config_of_session_above() -> Path | None:
    note = note_above()
    return Path(note.config) if note else None


def require_config() -> Path:
    path = find_config() or _config_of_session_above()
    if path is None:
        raise BadUsage(
            f"There is no {FILE_NAME} in this folder or above it. Run `cw init`, or set CW_CONFIG."
        )
    return path


def load_config(path: Path | None = None) -> tuple[Config, Location]:
    """Reads the file afresh, for the commands that apply or check it."""
    path = path or require_config()
    config = read_config(path)
    return config, Location.of(path, config)


def applied_config(path: Path | None = None) -> tuple[Config, Location]:
    """The config as last applied, also after `cw down`. Before the first `cw up`, the file."""
    path = path or require_config()
    copy = applied_copy(path)
    config = read_config(path, copy if copy.exists() else None)
    return config, _with_named_database(Location.applied(path) or Location.of(path, config))


def _with_named_database(location: Location) -> Location:
    named = os.environ.get("CW_DATABASE_URL")
    if named and named != location.url:
        listen_url = os.environ.get("CW_LISTEN_DATABASE_URL") or named
        return location._replace(url=named, listen_url=listen_url, embedded=False)
    return location


def locate() -> Location:
    """The location of `applied_config`. While the bus is up, this parses no YAML."""
    path = require_config()
    running = Location.applied(path)
    return _with_named_database(running) if running else applied_config(path)[1]


def database_urls() -> tuple[str, str]:
    """The URLs for queries and for LISTEN. With CW_DATABASE_URL, no file is needed."""
    named = os.environ.get("CW_DATABASE_URL")
    if named and (os.environ.get("CW_TOKEN") or find_config() is None):
        return named, os.environ.get("CW_LISTEN_DATABASE_URL") or named
    location = locate()
    return location.url, location.listen_url
