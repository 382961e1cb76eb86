"""Finds out whether a commit would reach the gate, by running the clone's real hooks."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rfcgate.enforce import PROBE_VARIABLE, pre_commit
from rfcgate.enforce.install import STAGES, displacement, hooks_folder, is_gate_hook, place_for_gate
from rfcgate.git.repository import Repository

_TIMEOUT = 60


def hook_fault(repository: Repository) -> str | None:
    """Why a commit in this checkout would not be judged, or None if it would."""
    if displaced := displacement(repository):
        return displaced
    hooks = hooks_folder(repository)
    plain = is_gate_hook(place_for_gate(hooks / "commit-msg"))
    for stage in STAGES if plain else pre_commit.HOOK_IDS:
        with tempfile.TemporaryDirectory(prefix="rfcgate-") as folder:
            message, answer = Path(folder, "message"), Path(folder, "answer")
            message.write_text("chore: check the hooks\n")
            said = _run(repository, _command(hooks / stage, str(message)), answer)
            if not answer.exists():
                return f"the gate does not run at {stage}" + (f" ({said})" if said else "")
    return None


def _command(script: Path, message: str) -> list[str]:
    if not (pre_commit.is_its_script(script) and os.access(script, os.X_OK)):
        return ["git", "hook", "run", "--ignore-missing", script.name, "--", message]
    if is_gate_hook(first := place_for_gate(script)):
        return [str(first), message]
    # Not through its script, which would stash the user's edits. With --files it does not.
    return [
        *(sys.executable, "-P", "-m", "pre_commit", "run", pre_commit.HOOK_IDS[script.name]),
        *("--hook-stage", script.name, "--commit-msg-filename", message, "--files", message),
    ]


def _run(repository: Repository, command: list[str], answer: Path) -> str:
    """The last line that the command prints."""
    with contextlib.suppress(subprocess.TimeoutExpired, PermissionError):
        done = subprocess.run(
            command,
            cwd=repository.top,
            env={**os.environ, PROBE_VARIABLE: str(answer)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
            check=False,
        )
        return os.fsdecode(done.stdout + done.stderr).strip().rpartition("\n")[2]
    return "the hook did not start or did not finish"
