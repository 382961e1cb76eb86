"""Makes a session's commits name its seat and task, through the session's environment alone.

In the seat's repository, git is given a folder of hooks that add two trailers. Each of those then
runs the hook that git would have run. Other repositories, such as a test suite's, see no change.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wakebus.client.checkouts.answers import TASK_TRAILER
from wakebus.client.checkouts.git import find_checkout
from wakebus.client.checkouts.in_session import TASK_FILE
from wakebus.client.checkouts.worktree import Worktree, read_or_empty
from wakebus.home.paths import Home, write_private

# Unlike GIT_CONFIG_KEY_0, this survives an engine that withholds variables named like secrets.
_SETTINGS = "GIT_CONFIG_PARAMETERS"
_OUR_SETTINGS = "CW_GIT_SETTINGS"
_IGNORING = "gitconfig-ignoring"

_HOOK_NAMES = """
    applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
    commit-msg post-commit pre-rebase post-checkout post-merge pre-push reference-transaction
    pre-auto-gc post-rewrite sendemail-validate post-index-change"""
_HOOK = f"""\
#!/bin/sh
# Written by wakebus. Names the seat and task in a commit, then runs the repository's own hook.
name=${{0##*/}}

add_trailers() {{
    # A picked commit is someone else's, and an empty message must still abort the commit.
    [ -e "$(git rev-parse --git-path CHERRY_PICK_HEAD)" ] && return
    [ -n "$(sed '/^. -* >8 -*$/,$d' "$1" | git stripspace --strip-comments)" ] || return
    [ -z "$(tail -c 1 "$1")" ] || echo >>"$1"
    task=$(cat "${TASK_FILE}" 2>/dev/null)
    git interpret-trailers --in-place --no-divider --if-exists addIfDifferent \\
        --trailer "Wakebus-Seat: $CW_SEAT" ${{task:+--trailer "{TASK_TRAILER}: $task"}} "$1"
}}

# --no-verify skips commit-msg, and prepare-commit-msg comes before an editor.
case $name,$GIT_EDITOR in commit-msg,* | prepare-commit-msg,:) add_trailers "$1" ;; esac

{_SETTINGS}=${{{_SETTINGS}#"${_OUR_SETTINGS}"}}
{_SETTINGS}=${{{_SETTINGS}# }}
hook=$(git rev-parse --git-path "hooks/$name")
[ ! -x "$hook" ] || [ "$hook" -ef "$0" ] || exec "$hook" "$@"
"""


def _write_if_changed(path: Path, text: str, mode: int = 0o600) -> None:
    if read_or_empty(path) != text:
        write_private(path, text, mode)


def _quoted(path: Path) -> str:
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", str(path)).replace("\n", r"\n") + '"'


class CommitNaming:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._hooks = home.path / "git-hooks"
        self._has_hooks = False

    def variables(self, seat: str, folder: Path, inherited: Mapping[str, str]) -> dict[str, str]:
        """For a new session of a seat that works in `folder`. Empty outside a git checkout."""
        if not (checkout := find_checkout(folder)):
            return {}
        if not self._has_hooks:
            for name in _HOOK_NAMES.split():
                _write_if_changed(self._hooks / name, _HOOK, 0o700)
            self._has_hooks = True
        own = self._home.seat_folder(seat)
        _write_if_changed(own / "gitconfig", self._config(seat))
        (own / "tasks").unlink(missing_ok=True)

        # A pattern has no way to hold "=" here, and "?" matches that too.
        pattern = re.sub(r"[][*?\\=\n]", "?", str(checkout.shared_folder))
        entries = (f"includeIf.gitdir:{pattern}{end}.path={own}/gitconfig" for end in ("", "/"))
        ours = " ".join("'" + entry.replace("'", r"'\''") + "'" for entry in entries)
        return {
            _SETTINGS: f"{ours} {inherited.get(_SETTINGS, '')}".rstrip(),
            _OUR_SETTINGS: ours,
            TASK_FILE: str(own / "tasks"),
        }

    def _config(self, seat: str) -> str:
        # A sandbox may not pack the repository. The person's own commits still do.
        return (
            f"[core]\nhooksPath = {_quoted(self._hooks)}\n[author]\nname = {seat}\n"
            f"[gc]\nauto = 0\n[maintenance]\nauto = false\n[include]\npath = {_IGNORING}\n"
        )


def without_commit_naming(environment: Mapping[str, str]) -> dict[str, str]:
    """For a program that installs hooks, which must find the repository's own folder of them."""
    rest = environment.get(_SETTINGS, "").removeprefix(environment.get(_OUR_SETTINGS, ""))
    return {**environment, _SETTINGS: rest.strip()}


def ignore_in_session(seat_folder: Path, worktree: Worktree, files: Sequence[str]) -> None:
    """Keeps these out of `git add`. The person's lists of ignored files stay as they are."""
    (seat_folder / _IGNORING).unlink(missing_ok=True)
    if files:
        git = worktree.open()
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        theirs = Path(git.attempt("config", "--type=path", "core.excludesFile") or usual)
        listed = seat_folder / "gitignore"
        _write_if_changed(
            listed, "\n".join([read_or_empty(theirs), *(f"/{it}" for it in files), ""])
        )
        write_private(seat_folder / _IGNORING, f"[core]\nexcludesFile = {_quoted(listed)}\n")
        if tracked := git.run("ls-files", "-z", "--", *files):
            git.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=tracked)
