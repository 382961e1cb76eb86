"""A bus's files on this machine. They are outside the checkout, so `git clean` spares them."""

import os
import re
import stat
import zlib
from pathlib import Path
from urllib.parse import quote

lazy from filelock import BaseFileLock, FileLock
lazy from platformdirs import user_data_path

from wakebus.base.errors import Refused

# A socket's path holds 103 bytes on macOS, and the longest name in the folder takes about 30.
_LONGEST_SOCKET_FOLDER = 70


def data_folder() -> Path:
    if named := os.environ.get("CW_HOME"):
        return Path(named).expanduser().resolve()
    return user_data_path("wakebus")


def short_hash(path: Path) -> str:
    data = os.fsencode(path)
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_private(path: Path, content: str | bytes, mode: int = 0o600) -> None:
    """Replaces the file in one step, so that no reader sees half of it."""
    draft = private_folder(path.parent) / f".{path.name}.{os.getpid()}"
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(os.fsencode(content))
    draft.replace(path)


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.postgres = path / "postgres"
        self.logs = path / "logs"
        self.bin = path / "bin"
        self.sockets = path / "run"
        if len(os.fsencode(self.sockets)) > _LONGEST_SOCKET_FOLDER or "," in str(path):
            self.sockets = Path(f"/tmp/wakebus-{os.getuid()}-{short_hash(path)}")
        self.terminals = self.sockets / "term"  # holds a folder for each session's tmux and screen
        self.clean_stop = path / "listener-stopped-cleanly"
        self.admin_socket = self.sockets / "listener"

    def create(self) -> None:
        private_folder(self.path)
        found = private_folder(self.sockets).lstat()
        # In /tmp, anyone could have made the folder first.
        if not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077 or found.st_uid != os.getuid():
            raise Refused(f"{self.sockets} is not a private folder of yours. Remove it.")

    def lock(self, name: str) -> BaseFileLock:
        self.create()
        return FileLock(self.path / f"{name}.lock", mode=0o600)

    def seat_folder(self, seat: str) -> Path:
        return self.path / "seats" / seat

    def session_log(self, seat: str, session: int) -> Path:
        return self.logs / "seats" / seat / f"{session}.log"

    def nudge_socket(self, session: int) -> Path:
        return self.sockets / f"nudge-{session}"

    def owner(self) -> Path | None:
        """The wakebus.yaml whose bus this is."""
        try:
            return Path((self.path / "config").read_text())
        except FileNotFoundError:
            return None

    def set_owner(self, config_path: Path) -> None:
        if self.owner() != config_path:
            write_private(self.path / "config", str(config_path))

    def remembered(self, name: str, first_value: str) -> str:
        """A value that is chosen once and then kept."""
        path = self.path / name
        if not path.exists():
            private_folder(self.path)
            write_private(path, first_value)
        return path.read_text()

    def identity(self) -> str:
        """Distinguishes this home from another that uses the same host name."""
        return self.remembered("id", os.urandom(8).hex())

    def default_host(self) -> str:
        # Kept, because a laptop's name changes with the network that it is on.
        name = re.sub(r"[^A-Za-z0-9_-]", "", os.uname().nodename.split(".")[0])[:64].lstrip("_-")
        return self.remembered("host", name or "host")

    def postgres_password(self) -> str:
        return self.remembered("postgres-password", os.urandom(16).hex())

    def postgres_url(self) -> str:
        """The owner's URL for the embedded Postgres."""
        folder = quote(os.fsencode(self.sockets))
        return f"postgresql://owner:{self.postgres_password()}@/postgres?host={folder}&port=5432"
