"""Installs the gate as plain git hooks, and removes it. Nothing in the working tree changes.

Usually the hooks go in .git/hooks, and a hook that was there moves aside and is run first. If the
user's hooks are elsewhere (core.hooksPath, as with husky), that folder may be tracked or shared
with other repositories. Then git is pointed at a folder of ours, which passes every hook on.
"""

import contextlib
import os
import shlex
import shutil
import sysconfig
from importlib import resources
from pathlib import Path

from rfcgate.enforce import pre_commit
from rfcgate.git.repository import Repository

STAGES = ("prepare-commit-msg", "commit-msg", "pre-applypatch", "reference-transaction")
_MARK = b"# Written by `rfcgate install`."
_PROGRAM = "rfcgate.program"
# Beside .git/hooks, so that a moved hook keeps its name and its relative paths.
_MOVED_ASIDE = "hooks.before-rfcgate"
_FORWARDING = "hooks.rfcgate"
_ALWAYS_FORWARDED = (
    *("applypatch-msg", "post-applypatch", "pre-commit", "pre-merge-commit", "post-commit"),
    *("pre-rebase", "post-checkout", "post-merge", "pre-push", "pre-auto-gc", "post-rewrite"),
)


def install(repository: Repository) -> list[str]:
    """Returns the stages at which pre-commit ran only for the gate, and now does not."""
    _remove_hooks(repository)
    retired = pre_commit.retire_gate_stages(repository)
    own = repository.common_dir / "hooks"
    # In a new clone, husky sets core.hooksPath only later, at `npm install`.
    uses_husky = (repository.top / ".husky").is_dir()
    if repository.config("core.hooksPath") or own.is_symlink() or uses_husky:
        _install_forwarding(repository)
    else:
        for stage in STAGES:
            _install_in_place(own, stage)
    # With the full path, the hooks work when no virtualenv is active.
    if program := shutil.which("rfcgate", path=sysconfig.get_path("scripts")):
        repository.run("config", _PROGRAM, program)
    return retired


def uninstall(repository: Repository) -> None:
    _remove_hooks(repository)
    pre_commit.retire_gate_stages(repository)
    repository.attempt("config", "--unset-all", _PROGRAM)


def hooks_folder(repository: Repository) -> Path:
    """Where git looks for hooks now."""
    return repository.top / repository.run("rev-parse", "--git-path", "hooks")


def displacement(repository: Repository) -> str | None:
    """Says so if git no longer runs hooks that `install` wrote. It runs no hook to find out."""
    folders = (repository.common_dir / name for name in ("hooks", _FORWARDING))
    ours = (file for folder in folders for stage in STAGES for file in folder.glob(f"{stage}*"))
    if not any(map(is_gate_hook, ours)):
        return None
    hooks = hooks_folder(repository)
    lost = [
        stage
        for stage in STAGES
        for script in [place_for_gate(hooks / stage)]
        if not (is_gate_hook(script) and os.access(script, os.X_OK))
    ]
    return f"the gate's hook was replaced or disabled at {', '.join(lost)}" if lost else None


def is_gate_hook(script: Path) -> bool:
    return script.is_file() and _MARK in script.read_bytes()


def place_for_gate(script: Path) -> Path:
    """pre-commit runs STAGE.legacy first, and keeps it when it is installed again."""
    return script.with_suffix(".legacy") if pre_commit.is_its_script(script) else script


def _install_in_place(hooks: Path, stage: str) -> None:
    script = place_for_gate(hooks / stage)
    if script.is_symlink() or script.exists():
        _move_aside(script, hooks.with_name(_MOVED_ASIDE) / stage)
    _write_gate_hook(script, stage, f'earlier="${{0%/*}}/../{_MOVED_ASIDE}/$stage"')


def _move_aside(script: Path, moved: Path) -> None:
    moved.parent.mkdir(exist_ok=True)
    script.rename(moved)
    # A hook may load files from its own folder.
    for neighbour in script.parent.iterdir():
        if neighbour.name not in STAGES and neighbour.suffix != ".sample":
            with contextlib.suppress(FileExistsError):
                moved.with_name(neighbour.name).symlink_to(f"../hooks/{neighbour.name}")


def _install_forwarding(repository: Repository) -> None:
    folder = repository.common_dir / _FORWARDING
    present = [file.name for file in hooks_folder(repository).glob("*-*") if not file.suffix]
    find_earlier = (
        "folder=$(git config --type=path --get-all core.hooksPath |\n"
        f"    grep -vxF {shlex.quote(str(folder))} | tail -n 1)\n"
        'earlier="${folder:-$(git rev-parse --git-common-dir)/hooks}/$stage"'
    )
    for stage in {*_ALWAYS_FORWARDED, *present, *STAGES}:
        if stage in STAGES:
            _write_gate_hook(folder / stage, stage, find_earlier)
        else:
            run = '[ ! -x "$earlier" ] || exec "$earlier" "$@"'
            _write(
                folder / stage, f"#!/bin/sh\nstage={shlex.quote(stage)}\n{find_earlier}\n{run}\n"
            )
    # An included file is read last, so it still wins when husky sets core.hooksPath again.
    repository.run("config", "--file", str(folder / "config"), "core.hooksPath", str(folder))
    repository.run("config", "--add", "include.path", str(folder / "config"))


def _remove_hooks(repository: Repository) -> None:
    repository.attempt("config", "--unset-all", "include.path", f"/{_FORWARDING}/config$")
    shutil.rmtree(repository.common_dir / _FORWARDING, ignore_errors=True)
    hooks, aside = repository.common_dir / "hooks", repository.common_dir / _MOVED_ASIDE
    for stage in STAGES:
        script, moved = place_for_gate(hooks / stage), aside / stage
        if is_gate_hook(script):
            script.unlink()
        if moved.is_symlink() or moved.exists():
            # If another tool has since replaced the gate's hook, its script stays in charge.
            moved.rename(script.with_suffix(".before-rfcgate") if script.exists() else script)
        if is_gate_hook(displaced := hooks / f"{stage}.old"):  # By `lefthook install`.
            displaced.unlink()
    for link in filter(Path.is_symlink, list(aside.glob("*"))):
        link.unlink()
    with contextlib.suppress(OSError):
        aside.rmdir()


def _write_gate_hook(script: Path, stage: str, find_earlier: str) -> None:
    template = resources.files("rfcgate").joinpath("templates/hook.sh").read_text("utf-8")
    _write(script, template.replace("@STAGE@", stage).replace("@FIND_EARLIER_HOOK@", find_earlier))


def _write(script: Path, text: str) -> None:
    script.parent.mkdir(exist_ok=True)
    script.write_text(text, "utf-8", "surrogateescape")
    script.chmod(0o755)
