"""The gate's own entry in .pre-commit-config.yaml. The rest of that file is not the gate's."""

from typing import Any

from rfcgate.documents import layout, yaml_text
from rfcgate.errors import BadInput
from rfcgate.git.history import Commit
from rfcgate.git.repository import Repository

STAGES = ("prepare-commit-msg", "commit-msg")


def gate_entry(data: bytes | None) -> str | None:
    """Everything in the file that decides whether the gate runs, or None if it is not there."""
    if not data or b"rfcgate" not in data:
        return None
    try:
        config = yaml_text.load_yaml(layout.HOOK_CONFIG, yaml_text.decode("", data))
        entries = [
            (source.get("repo"), source.get("rev"), hook)
            for source in config["repos"]
            for hook in source.get("hooks", [])
            if hook.get("id", "").startswith("rfcgate")
        ]
        installed = [s for s in STAGES if s in config.get("default_install_hook_types", [])]
    except BadInput, AttributeError, KeyError, TypeError:
        return "unreadable"
    return _flatten([entries, installed]) if entries else None


def stages_of_other_hooks(data: bytes) -> set[str]:
    """The stages that the file names for hooks other than the gate's."""
    try:
        config = yaml_text.load_yaml(layout.HOOK_CONFIG, yaml_text.decode("", data))
        return {
            stage
            for source in config["repos"]
            for hook in source.get("hooks", [])
            if not hook.get("id", "").startswith("rfcgate")
            for stage in hook.get("stages", config.get("default_stages", []))
        }
    except BadInput, AttributeError, KeyError, TypeError:
        return set()


def entry_changed(repository: Repository, commit: Commit) -> bool:
    """Whether the commit alters or removes an entry that it inherited. Adding one is free."""

    def entry(tree: str) -> str | None:
        try:
            return gate_entry(repository.read(tree, layout.HOOK_CONFIG))
        except BadInput:
            return "unreadable"

    inherited = set(map(entry, commit.parents))
    if len(inherited) > 1:
        base = repository.run("merge-base", "--octopus", *commit.parents, ok=(0, 1))
        inherited.discard(entry(base) if base else None)
    return bool(inherited - {None, "unreadable", entry(commit.tree)})


def _flatten(value: Any, depth: int = 0) -> str:
    # Bounded, because YAML aliases can nest a small file into a huge value.
    if isinstance(value, dict):
        return _flatten(sorted(value.items()), depth)
    if isinstance(value, list | tuple):
        return f"[{', '.join(_flatten(item, depth + 1) for item in value)}]" if depth < 6 else "[]"
    return repr(value)
