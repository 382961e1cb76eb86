"""A seat's worktree, and the record of it that lies beside it in the bus's home."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from wakebus.client.checkouts.git import Git
from wakebus.home.paths import write_private


def worktrees_folder(home: Path) -> Path:
    return home.resolve() / "worktrees"


def branch_of(seat: str) -> str:
    return f"wakebus/{seat}"


@dataclass
class Record:
    seat: str
    source: str  # the top of the person's checkout
    shared_folder: str
    base: str  # a revision, such as refs/heads/main
    base_setting: str | None  # the seat's `base`, when that revision was chosen
    git_folder: str = ""  # the worktree's own, inside the shared one
    own_config: str = ""  # its config.worktree, as git made it
    has_files: bool = False
    is_set_up: bool = False
    wiring_files: list[str] = field(default_factory=list)  # written for its engine, and not work
    # For each submodule's path, the commit that we checked out there and the config that we left.
    submodules: dict[str, list[str]] = field(default_factory=dict)
    # The commits of the base, the branch and HEAD when the branch was last found to be unmerged.
    unmerged_at: list[str | None] = field(default_factory=list)


class Worktree:
    def __init__(self, folder: Path, record: Record) -> None:
        self.folder = folder
        self.record = record

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder, Record(**json.loads(_record_file(folder).read_bytes())))

    @classmethod
    def all_in(cls, parent: Path, *, likely: str = "") -> Iterator[Self]:
        names = (file.name[1:].removesuffix(".json") for file in parent.glob(".*.json"))
        for name in sorted(names, key=lambda name: (name != likely, name)):
            with suppress(FileNotFoundError):
                yield cls.load(parent / name)

    @classmethod
    def new_in(cls, parent: Path, record: Record) -> Self:
        """The seat's name may be taken, by a renamed seat or by a worktree of an earlier `dir`."""
        folder, count = parent / record.seat, 1
        while folder.exists() or _record_file(folder).exists():
            count += 1
            folder = parent / f"{record.seat}+{count}"
        return cls(folder, record)

    def save(self) -> None:
        write_private(_record_file(self.folder), json.dumps(asdict(self.record)))

    @property
    def branch(self) -> str:
        return branch_of(self.record.seat)

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def git_folder(self) -> Path:
        return Path(self.record.git_folder)

    @property
    def base_name(self) -> str:
        base = self.record.base
        return "HEAD" if base.endswith("/HEAD") else base.removeprefix("refs/heads/")

    @property
    def is_registered(self) -> bool:
        """Whether the repository still knows it. After a prune, another may have its git folder."""
        known_as = self.record.git_folder and read_or_empty(self.git_folder / "gitdir")
        return known_as == f"{self.folder}/.git\n"

    def open(self) -> Git:
        """Git in this worktree, with the repository's own settings.

        A sandbox can write the files that say where those are. So they are put back first.
        """
        record, git_folder = self.record, self.git_folder
        put_back(self.folder / ".git", f"gitdir: {git_folder}\n")
        put_back(git_folder / "commondir", "../..\n")
        put_back(git_folder / "config.worktree", record.own_config)
        location = {"GIT_DIR": record.git_folder, "GIT_COMMON_DIR": record.shared_folder}
        return Git(self.folder, location | {"GIT_WORK_TREE": str(self.folder)})

    def open_repository(self) -> Git:
        return Git(Path(self.record.shared_folder), {"GIT_DIR": self.record.shared_folder})

    def writable_folders(self) -> list[str]:
        """What a commit on its branch writes to. The hooks, config and other branches are apart."""
        shared = Path(self.record.shared_folder)
        folders = [
            shared / it for it in ("objects", "refs/heads/wakebus", "logs/refs/heads/wakebus")
        ]
        for folder in folders:
            with suppress(NotADirectoryError):  # a repository that keeps its refs in a reftable
                folder.mkdir(parents=True, exist_ok=True)  # `git gc` removes empty ones
        folders += [shared / "lfs", self.git_folder]
        return [str(folder) for folder in folders if folder.is_dir()]


def _record_file(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.json")


def read_or_empty(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def put_back(path: Path, text: str) -> None:
    if read_or_empty(path) != text:
        path.unlink(missing_ok=True)  # It may be a link to a file of the person's.
        with path.open("xb") as file:
            file.write(os.fsencode(text))
