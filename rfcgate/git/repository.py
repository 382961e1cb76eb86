"""A git repository, read through git's own commands.

The GIT_* variables are inherited, as hooks need.
"""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from subprocess import PIPE, Popen
from typing import IO, Any, NamedTuple, Self
lazy import tempfile

from rfcgate.errors import BadInput, GateError, MissingProgram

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
        self._folder = Path(path).absolute()
        self._reader: Popen[bytes] | None = None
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
        self._folder = self._top or self._folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._reader:
            self._reader.communicate()

    @property
    def top(self) -> Path:
        if self._top is None:
            raise BadInput("This command needs a working tree. Run it in a clone.")
        return self._top

    @property
    def git_version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.run("version"))[:3]))

    def require_whole_history(self) -> None:
        if self.shallow:
            raise GateError(
                "This clone is shallow, and the gate needs the whole history.\n"
                "Run: git fetch --unshallow   (with actions/checkout, set fetch-depth: 0)"
            )

    def attempt(
        self, *arguments: str, stdin: str | bytes = b"", env: Mapping[str, str] = frozendict()
    ) -> tuple[int, str, str]:
        """The exit status, output and errors of a git command. `env` adds to our environment."""
        with self._start(arguments, PIPE, env) as git:
            said, complaint = map(os.fsdecode, git.communicate(os.fsencode(stdin)))
        return git.returncode, said, complaint.removesuffix("\n")

    def run(self, command: str, *args: str, **options: Any) -> str:
        return self._output(command, *args, **options).removesuffix("\n")

    def run_bytes(self, command: str, *args: str) -> bytes:
        return os.fsencode(self._output(command, *args))

    def _output(self, command: str, *args: str, ok: tuple[int, ...] = (0,), **options: Any) -> str:
        status, said, complaint = self.attempt(command, *args, **options)
        if status not in ok:
            raise GateError(f"git {command} failed: {complaint}")
        return said

    def stream(self, command: str, *args: str, stdin: Iterable[str]) -> Iterator[str]:
        """The NUL-separated fields that a command prints, without holding them all."""
        with tempfile.TemporaryFile(dir=self.scratch) as lines:
            lines.write("".join(f"{line}\n" for line in stdin).encode())
            lines.seek(0)
            git = self._start((command, *args), lines)
        with git:
            assert git.stdout
            rest = b""
            while chunk := os.read(git.stdout.fileno(), 1 << 16):
                *fields, rest = (rest + chunk).split(b"\0")
                yield from map(os.fsdecode, fields)
            complaint = git.communicate()[1]
        if git.returncode:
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

    def _start(
        self,
        arguments: Iterable[str],
        stdin: int | IO[bytes],
        env: Mapping[str, str] = frozendict(),
    ) -> Popen[bytes]:
        argv = ["git", *(*("-c", setting) for setting in _SETTINGS), *arguments]
        # In English, because some of its messages are read.
        env = {**os.environ, "LANGUAGE": "C", "LC_ALL": "C", **env}
        try:
            return Popen(argv, cwd=self._folder, env=env, stdin=stdin, stdout=PIPE, stderr=PIPE)
        except FileNotFoundError as error:
            if error.filename != "git":
                raise BadInput(f"{self._folder} is not a folder.") from None
            raise MissingProgram("git is not on PATH. Install git 2.38 or later.") from None

    def _ask(self, command: str, name: str) -> tuple[str, str, int] | None:
        if "\n" in name:
            return None
        reader = self._reader = self._reader or self._start(("cat-file", "--batch-command"), PIPE)
        assert reader.stdin and reader.stdout and reader.stderr
        reader.stdin.write(os.fsencode(f"{command} {name}\n"))
        reader.stdin.flush()
        line = os.fsdecode(reader.stdout.readline())
        if not line:
            complaint = os.fsdecode(reader.stderr.readline()).strip()
            raise GateError(f"git (2.38 or later is needed) could not read {name}: {complaint}")
        if line.endswith((" missing\n", " ambiguous\n", " submodule\n")):
            return None
        object_id, kind, size = line.split()
        return object_id, kind, int(size)

    def _contents(self, object_id: str) -> bytes:
        header = self._ask("contents", object_id)
        assert header and self._reader and self._reader.stdout
        return self._reader.stdout.read(header[2] + 1)[:-1]


def refuse_oversize(path: str, size: int) -> None:
    if size > MAX_BYTES:
        raise BadInput(f"{path}: {size:,} bytes is over the limit of {MAX_BYTES:,}.")


def parse_change(status: str, path: str) -> Change:
    """From the two fields that `--raw -z` prints for a file."""
    old_mode, new_mode, *_, letter = status.lstrip("\n:").split()
    # The slash lets a pattern such as `vendor/core/` match a submodule.
    folder = "/" if {old_mode, new_mode} <= {_SUBMODULE_MODE, _ABSENT_MODE} else ""
    return Change(path + folder, letter == "D")
