"""Which code is on disk now. A listener records this as it starts, so it can be found stale."""

import hashlib
import subprocess
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TypedDict


class CodeVersion(TypedDict):
    release: str
    digest: str  # of the bus's and the listener's source files
    checkout: str | None  # the folder, when it runs from a git checkout
    commit: str | None


def code_version() -> CodeVersion:
    package = Path(__file__).parent
    listener = find_spec("wakebus.listener")
    assert listener and listener.origin
    digest = hashlib.sha256()
    for folder in (package, Path(listener.origin).parent):
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".py", ".sql"):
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
