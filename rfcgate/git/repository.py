"""A git repository, read through git's own commands.

GitPython's object and index classes misread a hook's index, SHA-256 and reftable, so only its
command wrapper is used. The GIT_* variables are inherited, as hooks need.
"""

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from subprocess import PIPE
from typing import IO, Any, NamedTuple, Self

from rfcgate.errors import BadInput, GateError, MissingProgram

try:
    import git
except ImportError:  # GitPython looks for the program as it is imported.
    raise MissingProgram("git is not on PATH. Install git 2.38 or later.") from None

# A verdict must not depend on the settings of the clone that computes it.
_SETTINGS = (
    "core.quotePath=true",
    "core.useReplaceRefs=false",
    "diff.orderFile=/dev/null",
    "diff.relative=false",
    "diff.suppressBlankEmpty=false",
    "i18n.logOutputEncoding=UTF-8",
    "log.follow=false",
    "log.showSignature=false",
    "merge.directoryRenames=conflict",
    "merge.renames=true",
)
RAW_DIFF = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
MAX_BYTES = 1_000_000
_SUBMODULE_MODE = "160000"
_ABSENT_MODE = "000000"


class Change(NamedTuple):
    path: str
    deleted: bool


class Repository:
    def __init__(self, path: str | os.PathLike[str] = ".") -> None:
        if not Path(path).is_dir():
            raise BadInput(f"{path} is not a folder.")
        self._git = _git_in(Path(path))
        self._reader: Any = None
        self.scratch: Path | None = None
        """Where temporary files go, if not in the system's folder for them."""
        asked = ("--absolute-git-dir", "--git-common-dir", "--is-shallow-repository")
        status, said, complaint = self.attempt(
            "rev-parse", *asked, "--is-inside-work-tree", "--show-cdup"
        )
        if status:
            raise BadInput(f"{Path(path).resolve()}: {complaint.removeprefix('fatal: ')}")
        git_dir, common_dir, shallow, has_files, up = said.split("\n")[:5]
        self.git_dir = Path(git_dir)
        self.common_dir = Path(path, common_dir).resolve()
        self.shallow = shallow == "true"
        self._top = Path(path, up).resolve() if has_files == "true" else None
        if self._top:
            self._git = _git_in(self._top)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._reader:
            self._reader.proc.communicate()

    @property
    def top(self) -> Path:
        if self._top is None:
            raise BadInput("This command needs a working tree. Run it in a clone.")
        return self._top

    @property
    def git_version(self) -> tuple[int, ...]:
        return self._git.version_info

    def require_whole_history(self) -> None:
        if self.shallow:
            raise GateError(
                "This clone is shallow, and the gate needs the whole history.\n"
                "Run: git fetch --unshallow   (with actions/checkout, set fetch-depth: 0)"
            )

    def attempt(
        self, command: str, *args: str, stdin: str | bytes | None = None, **options: Any
    ) -> tuple[int, str, str]:
        if stdin is not None:
            with self._as_file(os.fsencode(stdin)) as file:
                return self.attempt(command, *args, istream=file, **options)
        status, said, complaint = getattr(self._git, command)(
            *args,
            with_extended_output=True,
            with_exceptions=False,
            strip_newline_in_stdout=False,
            **options,
        )
        return status, said, complaint

    def run(self, command: str, *args: str, ok: tuple[int, ...] = (0,), **options: Any) -> str:
        status, said, complaint = self.attempt(command, *args, **options)
        if status not in ok:
            raise GateError(f"git {command} failed: {complaint}")
        return said.removesuffix("\n")

    def run_bytes(self, command: str, *args: str) -> bytes:
        status, said, complaint = self.attempt(command, *args, stdout_as_string=False)
        if status:
            raise GateError(f"git {command} failed: {complaint}")
        return os.fsencode(said)

    def stream(self, command: str, *args: str, stdin: Iterable[str]) -> Iterator[str]:
        """The NUL-separated fields that a command prints, without holding them all."""
        with self._as_file("".join(f"{line}\n" for line in stdin).encode()) as lines:
            process = getattr(self._git, command)(*args, istream=lines, as_process=True)
        rest = b""
        while chunk := process.stdout.read1():
            *fields, rest = (rest + chunk).split(b"\0")
            yield from map(os.fsdecode, fields)
        complaint = process.proc.communicate()[1]
        if process.proc.returncode:
            raise GateError(f"git {command} failed: {os.fsdecode(complaint).strip()}")

    def config(self, name: str) -> list[str]:
        return self.run("config", "--get-all", name, ok=(0, 1)).splitlines()

    def commit_id(self, revision: str) -> str | None:
        return self.object_id(f"{revision}^{{commit}}")

    def object_id(self, name: str) -> str | None:
        header = self._ask("info", name)
        return header[0] if header else None

    def require_commit(self, revision: str) -> str:
        if commit := self.commit_id(revision):
            return commit
        raise BadInput(f"{revision!r} is not a commit in this repository. Is it fetched?")

    def tip(self, revision: str) -> str | None:
        """Like `require_commit`, but None for HEAD before the first commit."""
        return self.commit_id(revision) if revision == "HEAD" else self.require_commit(revision)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", older, newer)[0] == 0

    def merge_base(self, one: str, other: str) -> str | None:
        return self.run("merge-base", one, other, ok=(0, 1)) or None

    @functools.cached_property
    def empty_tree(self) -> str:
        return self.run("hash-object", "-t", "tree", os.devnull)

    def has(self, tree: str, path: str) -> bool:
        # cat-file cannot be asked about a submodule, or a name with a newline in it.
        return bool(
            self._ask("info", f"{tree}:{path}")
            or self.run("ls-tree", tree, "--", f":(literal){path.rstrip('/')}")
        )

    def read(self, tree: str, path: str) -> bytes | None:
        """A file of a commit or a tree, or None if there is none."""
        header = self._ask("info", f"{tree}:{path}")
        if not header or header[1] != "blob":
            return None
        refuse_oversize(path, header[2])
        return self._contents(header[0])

    def names(self, tree: str, folder: str) -> list[str]:
        header = self._ask("info", f"{tree}:{folder}")
        if not header or header[1] != "tree":
            return []
        entry = rb"(?s)[0-7]+ ([^\0]+)\0.{%d}" % (len(header[0]) // 2)
        return os.fsdecode(b"/".join(re.findall(entry, self._contents(header[0])))).split("/")

    def files(self, tree: str | None) -> list[str]:
        """Every path of a tree, or of the index. A submodule ends in a slash, as in a `Change`."""
        listing = ("ls-tree", "-r", "-z", tree) if tree else ("ls-files", "--stage", "-z")
        entries = self.run(*listing).split("\0")[:-1]
        return [e.partition("\t")[2] + "/" * e.startswith(_SUBMODULE_MODE) for e in entries]

    def diff(self, old: str, new: str) -> list[Change]:
        fields = self.run("diff-tree", *RAW_DIFF, old, new).split("\0")
        return list(map(parse_change, fields[0::2], fields[1::2], strict=False))

    @contextlib.contextmanager
    def _as_file(self, data: bytes) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile(dir=self.scratch) as file:
            file.write(data)
            file.seek(0)
            yield file

    def _ask(self, command: str, name: str) -> tuple[str, str, int] | None:
        if "\n" in name:
            return None
        if self._reader is None:
            self._reader = self._git.cat_file("--batch-command", istream=PIPE, as_process=True)
        self._reader.stdin.write(os.fsencode(f"{command} {name}\n"))
        self._reader.stdin.flush()
        line = os.fsdecode(self._reader.stdout.readline())
        if not line:
            complaint = os.fsdecode(self._reader.stderr.readline()).strip()
            raise GateError(f"git (2.38 or later is needed) could not read {name}: {complaint}")
        if line.endswith((" missing\n", " ambiguous\n", " submodule\n")):
            return None
        object_id, kind, size = line.split()
        return object_id, kind, int(size)

    def _contents(self, object_id: str) -> bytes:
        header = self._ask("contents", object_id)
        assert header
        return bytes(self._reader.stdout.read(header[2] + 1)[:-1])


def refuse_oversize(path: str, size: int) -> None:
    if size > MAX_BYTES:
        raise BadInput(f"{path}: {size:,} bytes is over the limit of {MAX_BYTES:,}.")


def _git_in(folder: Path) -> git.Git:
    wrapper = git.Git(folder)
    wrapper.set_persistent_git_options(c=list(_SETTINGS))
    return wrapper


def parse_change(status: str, path: str) -> Change:
    """From the two fields that `--raw -z` prints for a file."""
    old_mode, new_mode, *_, letter = status.lstrip("\n:").split()
    # The slash lets a pattern such as `vendor/core/` match a submodule.
    folder = "/" if {old_mode, new_mode} <= {_SUBMODULE_MODE, _ABSENT_MODE} else ""
    return Change(path + folder, letter == "D")
