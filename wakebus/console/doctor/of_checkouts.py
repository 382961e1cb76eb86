"""Examinations of whether the seats can commit, and run commands."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from wakebus.base.errors import Refused
from wakebus.client.checkouts.git import Checkout, find_checkout
from wakebus.client.checkouts.worktree import branch_of
from wakebus.config.settings import Seat
from wakebus.console.doctor.findings import Finding, Findings, Setup
from wakebus.host.environment import seat_environment
from wakebus.sessions.worktrees import Wanted, choose_base, find_worktree


def _is_sandboxed(seat: Seat) -> bool:
    unbounded = ("danger-full-access", "--yolo", "--dangerously-bypass")
    has_opted_out = any(word in arg for arg in seat.args for word in unbounded)
    return seat.engine in ("codex", "reasonix") and not has_opted_out


def _output(argv: list[str], folder: Path, environment: Mapping[str, str]) -> str | None:
    """None if it fails."""
    try:
        done = subprocess.run(
            argv,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
        )
    except OSError, subprocess.TimeoutExpired:
        return None
    return None if done.returncode else done.stdout.decode(errors="replace").strip()


def sandboxes(setup: Setup) -> Findings:
    for name, seat in setup.config.seats.items():
        if seat.engine != "reasonix" or sys.platform != "linux" or not _is_sandboxed(seat):
            continue
        environment = {**seat_environment(setup.location, seat), **seat.env}
        if not shutil.which("bwrap", path=environment.get("PATH")):
            message = f"{name}: reasonix runs no command without bubblewrap, which is missing"
            yield Finding("error", message, "sudo apt-get install bubblewrap")
        elif _output(["bwrap", "--ro-bind", "/", "/", "true"], Path("/"), environment) is None:
            message = f"{name}: reasonix runs no command, because bubblewrap does not work here"
            yield Finding("error", message, "See why with: bwrap --ro-bind / / true")


def commits(setup: Setup) -> Findings:
    for name, seat in setup.config.seats.items():
        folder = seat.dir or setup.location.config_path.parent
        if not (checkout := find_checkout(folder)):
            continue
        if seat.worktree:
            yield _examine_worktree(setup, Wanted(name, folder, seat.base), seat, checkout)
        elif _is_sandboxed(seat) and any("workspace-write" in arg for arg in seat.args):
            message = f"{name} can edit {folder}, but its sandbox may keep it from committing"
            yield Finding("warning", message, f"Give it `worktree: true`: {setup.edit}")


def _examine_worktree(setup: Setup, wanted: Wanted, seat: Seat, source: Checkout) -> Finding:
    name, branch = wanted.seat, branch_of(wanted.seat)
    environment = {**seat_environment(setup.location, seat), **seat.env}
    there = f"git -C {shlex.quote(str(source.top))}"

    def git(*arguments: str) -> str | None:
        return _output(["git", *arguments], source.top, environment)

    def fault(why: str, fix: str) -> Finding:
        return Finding("error", f"{name} cannot commit: {why}", fix)

    if git("--version") is None:
        return fault("git is not on its PATH", "Install git, and run: cw up --restart")
    try:
        base = choose_base(wanted, source)
    except Refused as error:
        return fault(str(error), setup.edit)
    worktree = find_worktree(setup.location.home, wanted, source)
    if worktree and worktree.record.base_setting == seat.base:
        base = worktree.record.base
    if git("var", "GIT_COMMITTER_IDENT") is None:
        fix = f"{there} config user.name NAME && {there} config user.email ADDRESS"
        return fault("git has no name and address to commit with", fix)
    holder = git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    if holder and Path(holder).exists() and not (worktree and Path(holder) == worktree.folder):
        fix = f"git -C {shlex.quote(holder)} switch --detach"
        return fault(f"{branch} is checked out in {holder}", fix)
    if _is_sandboxed(seat) and git("config", "extensions.refStorage") == "reftable":
        why = "a reftable holds all branches in one place, which its sandbox may not write"
        return fault(why, f"{there} refs migrate --ref-format=files")
    if git("config", "--type=bool", "commit.gpgSign") == "true":
        message = f"{name}'s commits must be signed, which fails if the key is locked"
        setting = "env: {GIT_CONFIG_PARAMETERS: \"'commit.gpgSign=false'\"}"
        return Finding("warning", message, f"Give it `{setting}`: {setup.edit}")
    return Finding("ok", f"{name} commits on {branch}, from {base.removeprefix('refs/heads/')}")
