"""Recognises a shell command that only commits, for an engine whose own rules cannot."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from wakebus.client.checkouts.git import find_checkout

_VERBS = "add|commit|status|diff|log|show"
# Nothing that a shell would expand into a command, and no redirection.
_WORD = r"""(?:[\w@%+=:,./^~-]|'[^']*'|"[^"$`\\]*")+"""
_ONE = rf"git +(?:{_VERBS})(?: +{_WORD})*"
_COMMAND = re.compile(rf"\s*{_ONE}(?: *(?:&&|;|\n)\s*{_ONE})*\s*")
# --output and --no-index reach any file, and git takes any unambiguous start of an option.
_REACHING_OUT = ("--ou", "--no-i")


def only_commits(command: str, folder: Path, writable: Sequence[str]) -> bool:
    """Whether it only commits or reads, in the worktree that `writable` is for."""
    if not _COMMAND.fullmatch(command):
        return False
    checkout = find_checkout(folder)  # The agent may have edited the files that say where git is.
    return (
        checkout is not None
        and {str(checkout.git_folder), str(checkout.shared_folder / "objects")} <= set(writable)
        and not any(word.startswith(_REACHING_OUT) for word in shlex.split(command))
    )
