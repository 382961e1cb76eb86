"""Running git, and finding the checkout that a folder is in."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wakebus.base.errors import Refused

# An agent can edit the scripts that these settings name, and our git runs outside its sandbox.
_RUN_NO_SCRIPTS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
# What a hook that runs `cw` passes down about its own repository.
_LOCATION = {"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"}


class GitFailed(Refused):
    pass


class Git:
    def __init__(self, folder: Path, variables: Mapping[str, str] | None = None) -> None:
        self._folder = folder
        self._environment = {name: it for name, it in os.environ.items() if name not in _LOCATION}
        # Without optional locks, `git status` cannot make an agent's `git add` fail.
        self._environment |= {"GIT_OPTIONAL_LOCKS": "0", **(variables or {})}

    def run(self, *arguments: str | Path, stdin: str = "") -> str:
        try:
            done = subprocess.run(
                ["git", *_RUN_NO_SCRIPTS, *arguments],
                input=os.fsencode(stdin),
                capture_output=True,
                cwd=self._folder,
                env=self._environment,
            )
        except OSError as error:
            raise GitFailed(f"git cannot be run ({error.strerror}: {error.filename})") from None
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())[-300:]
            raise GitFailed(f"`git {arguments[0]}` failed: {said}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def attempt(self, *arguments: str | Path) -> str | None:
        """None if git says no."""
        try:
            return self.run(*arguments)
        except GitFailed:
            return None

    def commits(self, *names: str) -> list[str | None]:
        """The commit that each name stands for, or None."""
        asked = "".join(f"{name}^{{commit}}\n" for name in names)
        found = self.run("cat-file", "--batch-check=%(objectname)", stdin=asked).split("\n")
        return [None if " " in line else line for line in found]

    def current_branch(self) -> str | None:
        return self.run("branch", "--show-current") or None

    def changed_files(self) -> list[str]:
        """Does not look inside submodules, whose settings an agent can edit."""
        options = "--porcelain", "-z", "--no-renames", "-unormal", "--ignore-submodules=dirty"
        return [entry[3:] for entry in self.run("status", *options).split("\0") if entry]


class Checkout(NamedTuple):
    top: Path
    git_folder: Path
    shared_folder: Path  # what all worktrees of the repository share: objects, refs, hooks, config


def find_checkout(folder: Path) -> Checkout | None:
    """Starts no process, since the listener calls it."""
    top = os.path.realpath(folder)
    # Plain strings, because with Path this search would be a twentieth of a wake.
    while not (os.access(f"{top}/.git", os.F_OK) and (found := _checkout_at(Path(top)))):
        if top == "/":
            return None
        top = top.rpartition("/")[0] or "/"
    return found


def _checkout_at(top: Path) -> Checkout | None:
    git_folder = top / ".git"
    with suppress(OSError):
        if git_folder.is_file():
            git_folder = _follow(git_folder)
        if (git_folder / "HEAD").exists():
            link, git_folder = git_folder / "commondir", git_folder.resolve()
            return Checkout(top, git_folder, _follow(link) if link.exists() else git_folder)
    return None


def _follow(link: Path) -> Path:
    target = os.fsdecode(link.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
    return (link.parent / target).resolve()
