"""Adds the gate to a clone's pre-commit set-up, and takes it out again.

The config is edited as text, between markers, so that the user's comments and layout survive.
pre-commit itself keeps any hook script that was there before, and goes on running it.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from importlib import resources
from pathlib import Path

import yaml

from rfcgate.documents import layout, yaml_text
from rfcgate.documents.pre_commit_config import STAGES, gate_entry
from rfcgate.errors import BadInput, GateError
from rfcgate.git.repository import Repository

_BEGIN, _END = "# rfcgate: begin\n", "# rfcgate: end\n"
_MARKED = re.compile(rf"(?:(?<=\[) )?{_BEGIN}.*?{_END}".replace("\n", "\r?\n"), re.DOTALL)
_PROGRAM, _ADDED_STAGE = "rfcgate.program", "rfcgate.addedStage"


def install(repository: Repository) -> bool:
    """Returns whether the config changed, and so has to be committed."""
    if repository.config("core.hooksPath"):
        raise GateError(
            "core.hooksPath is set, and pre-commit will not install under it. Either call "
            '`rfcgate check "$1"` from the commit-msg hook in that folder,\n'
            "or run: git config --unset-all core.hooksPath"
        )
    file = repository.top / layout.HOOK_CONFIG
    data = file.read_bytes() if file.exists() else b""
    yaml_text.load_yaml(layout.HOOK_CONFIG, yaml_text.decode(layout.HOOK_CONFIG, data))
    absent = gate_entry(data) is None
    if absent:
        file.write_bytes(_with_gate(data.decode()).encode())

    for stage in STAGES:
        if not runs_pre_commit(repository, stage):
            # A branch from before the gate has no config, and must still take commits.
            _pre_commit(repository, "install", "--allow-missing-config", "--hook-type", stage)
            repository.run("config", "--add", _ADDED_STAGE, stage)
    # The path stays in this clone's settings, so the hook works with no virtualenv active.
    if program := shutil.which("rfcgate", path=sysconfig.get_path("scripts")):
        repository.run("config", _PROGRAM, program)
    return absent


def uninstall(repository: Repository) -> bool:
    """Returns whether the config changed. Only what `install` added is removed."""
    for stage in repository.config(_ADDED_STAGE):
        _pre_commit(repository, "uninstall", "--hook-type", stage)
    for name in (_PROGRAM, _ADDED_STAGE):
        repository.attempt("config", "--unset-all", name)
    file = repository.top / layout.HOOK_CONFIG
    before = os.fsdecode(file.read_bytes()) if file.exists() else ""
    after = _MARKED.sub("", before)
    if after == before:
        return False
    if after.strip() == "repos:":
        file.unlink()
    else:
        file.write_bytes(os.fsencode(after))
    return True


def runs_pre_commit(repository: Repository, stage: str) -> bool:
    script = hook_script(repository, stage)
    return os.access(script, os.X_OK) and b"hook-impl" in script.read_bytes()


def hook_script(repository: Repository, stage: str) -> Path:
    return repository.top / repository.run("rev-parse", "--git-path", f"hooks/{stage}")


def _with_gate(text: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    config = yaml_text.load_yaml(layout.HOOK_CONFIG, text) or {}
    if not isinstance(config, dict) or not isinstance(config.get("repos") or [], list):
        raise BadInput(f"{layout.HOOK_CONFIG}: expected a `repos:` list.")
    if not config.get("repos") and text and not text.endswith("\n"):
        text += newline
    if "repos" not in config:
        text += f"repos:{newline}"
    key, repos = yaml_text.find_field(text, "repos")
    if key.start_mark.column:
        raise BadInput(f"{layout.HOOK_CONFIG}: put `repos:` at the start of a line, then retry.")

    entry = resources.files("rfcgate").joinpath("templates/hooks.yaml").read_text("utf-8")
    if getattr(repos, "flow_style", False):
        cut = repos.start_mark.index + 1
        entry = " " + _marked(f"  {json.dumps(yaml.safe_load(entry)[0])},\n")
    else:
        cut = text.index("\n", key.end_mark.index) + 1
        entry = _marked(
            textwrap.indent(entry, " " * (repos.start_mark.column if repos.value else 2))
        )
    for place, added in (cut, entry), (key.start_mark.index, _marked(_settings(config))):
        text = text[:place] + added.replace("\n", newline) + text[place:]
    return text


def _settings(config: dict[str, list[str]]) -> str:
    installed = config.get("default_install_hook_types", ["pre-commit"])
    settings = {
        "default_install_hook_types": [*installed, *STAGES],
        # A hook that names no stage runs at all of them, which would now include the gate's.
        "default_stages": [*installed, "pre-merge-commit", "pre-push", "manual"],
    }
    return "".join(
        f"{name}: [{', '.join(dict.fromkeys(stages))}]\n"
        for name, stages in settings.items()
        if name not in config
    )


def _marked(text: str) -> str:
    return _BEGIN + text + _END if text else ""


def _pre_commit(repository: Repository, *args: str) -> None:
    command = [sys.executable, "-P", "-m", "pre_commit", *args]
    done = subprocess.run(command, cwd=repository.top, capture_output=True, text=True, check=False)
    if done.returncode:
        raise GateError(f"pre-commit {args[0]} failed: {(done.stdout + done.stderr).strip()}")
