"""Which code is on disk now. A listener records this as it starts, so it can be found stale."""

import hashlib
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TypedDict
lazy from importlib.metadata import version

_WAKING_LAYERS = ["base", "config", "home", "db", "sql", "client", "sessions", "host", "mcp"]
_WAKING_LAYERS += ["engines", "cli", "listener"]
_PACKAGE = Path(__file__).parents[1]


class CodeVersion(TypedDict):
    release: str
    digest: str  # of the bus's and the listener's source files
    checkout: str | None  # the folder, when it runs from a git checkout
    commit: str | None


def _folder_of(part: str) -> Path:
    """In a checkout it stands beside the package, and in a wheel inside it."""
    return _PACKAGE / part if (_PACKAGE / part).is_dir() else _PACKAGE.parent / part


def _digest(parts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for folder in map(_folder_of, parts):
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".py", ".sql", ".html", ".css", ".js"):
                digest.update(f"{folder.name}/{path.relative_to(folder)}\0".encode())
                digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def loaded_digest() -> str:
    """The digest of CodeVersion as it was at this process's first call."""
    return _digest(_WAKING_LAYERS)


def digest_of_everything() -> str:
    return _digest([*_WAKING_LAYERS, "console", "supervisor", "rfcgate"])


def code_version() -> CodeVersion:
    checkout = commit = None
    if (_PACKAGE.parent / ".git").exists():
        checkout = str(_PACKAGE.parent)
        head = subprocess.run(
            ["git", "-C", checkout, "rev-parse", "--verify", "HEAD"], capture_output=True, text=True
        )
        commit = head.stdout.strip() or None
    return CodeVersion(
        release=version("wakebus"), digest=_digest(_WAKING_LAYERS), checkout=checkout, commit=commit
    )
