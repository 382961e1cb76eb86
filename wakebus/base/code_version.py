"""Which code is on disk now. A listener records this as it starts, so it can be found stale."""

import hashlib
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import TypedDict

_WAKING_LAYERS = ["base", "config", "home", "db", "sql", "client", "sessions", "host", "mcp"]
_WAKING_LAYERS += ["engines", "cli"]


class CodeVersion(TypedDict):
    release: str
    digest: str  # of the bus's and the listener's source files
    checkout: str | None  # the folder, when it runs from a git checkout
    commit: str | None


def code_version() -> CodeVersion:
    package = Path(__file__).parents[1]
    # In a checkout the listener's folder stands beside the package, and in a wheel inside it.
    listener = (
        package / "listener" if (package / "listener").is_dir() else package.parent / "listener"
    )
    digest = hashlib.sha256()
    for folder in (*(package / layer for layer in _WAKING_LAYERS), listener):
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".py", ".sql"):
                digest.update(f"{folder.name}/{path.relative_to(folder)}\0".encode())
                digest.update(path.read_bytes())

    checkout = commit = None
    if (package.parent / ".git").exists():
        checkout = str(package.parent)
        head = subprocess.run(
            ["git", "-C", checkout, "rev-parse", "--verify", "HEAD"], capture_output=True, text=True
        )
        commit = head.stdout.strip() or None
    return CodeVersion(
        release=version("wakebus"), digest=digest.hexdigest(), checkout=checkout, commit=commit
    )
