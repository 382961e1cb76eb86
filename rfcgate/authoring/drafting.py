"""Starting, renumbering and closing an RFC in the working tree."""

import contextlib
import fcntl
import os
import re
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from rfcgate.authoring.files import built_in_template, slug, write_files
from rfcgate.documents import layout, mistakes, patterns, yaml_text
from rfcgate.documents.rfc import parse_expiry
from rfcgate.errors import BadInput, GateError
from rfcgate.git.branches import list_branches, list_worktrees
from rfcgate.rules.checkout import head_ledger, signing_policy, working_policy
from rfcgate.rules.debt import moment
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger_cache import cached_ledger

_NUMBERED_FOLDERS = (layout.FOLDER, layout.SIGNATURES, layout.CLOSED)


def new(
    gate: Gate, title: str, scope: list[str], retro: list[str], pin_policy: bool, expires: str
) -> Path:
    in_force, store = signing_policy(gate, head_ledger(gate)), gate.store(None)
    if not (title := " ".join(title.split())):
        raise BadInput("An RFC needs a title.")
    mistakes.refuse_in_patterns("--scope", scope)
    fields: dict[str, Any] = {"title": title, "scope": scope, "expires": _expiry(expires, gate.now)}
    if gate.seat:
        fields["seat"] = gate.seat
    if retro:
        fields["retro"] = [gate.repository.require_commit(commit) for commit in retro]
        named = (cached_ledger(gate, commit).find(commit) for commit in fields["retro"])
        if changes := [override.change for override in named if override]:
            fields["retro_changes"] = changes
    if pin_policy or patterns.matches(scope, layout.POLICY) or not (scope or retro):
        proposed = working_policy(gate)
        if proposed != in_force:
            mistakes.refuse(mistakes.in_policy(store.read(layout.POLICY) or b""))
            fields["policy"] = {"old": in_force.digest, "new": proposed.digest}
        elif pin_policy:
            raise GateError(f"{layout.POLICY} is the policy in force. Edit it, then pin it.")

    template = store.read(layout.TEMPLATE)
    body = yaml_text.decode(layout.TEMPLATE, template) if template else built_in_template()
    text = f"---\n{yaml_text.dump_yaml(fields)}---\n\n# {title}\n\n{body}"
    with _free_number(gate) as number:
        path = f"{layout.FOLDER}/{number:04}-{slug(title) or 'rfc'}.md"
        copy = (
            {layout.proposal_path(number): store.read(layout.POLICY)} if "policy" in fields else {}
        )
        write_files(gate.repository.top, {path: text.encode(), **copy})
    return gate.repository.top / path


def renumber(gate: Gate, number: int, file_name: str | None) -> str:
    """Returns the new path. The signatures are removed, since they name the old number."""
    store, path = gate.store(None), _only_document(gate, number, file_name)
    rfc, policy = store.rfc(path), signing_policy(gate, head_ledger(gate))
    approval = store.approval(rfc, policy)
    files: dict[str, bytes | None] = {path: None}
    files |= {layout.signature_path(number, role): None for role in approval.signed}
    files |= {layout.decline_path(number, role): None for role in store.declines(approval, policy)}
    with _free_number(gate) as free:
        moved = re.sub(r"[0-9]+", f"{free:04}", path, count=1)
        files = {moved: store.read(path), **files}
        if rfc.policy:
            files[layout.proposal_path(free)] = store.read(layout.proposal_path(number))
            files[layout.proposal_path(number)] = None
        write_files(gate.repository.top, files)
    return moved


def close(gate: Gate, number: int) -> str:
    _only_document(gate, number, None, "Closing one would close both. ")
    path = layout.closure_path(number)
    write_files(gate.repository.top, {path: f"RFC {number} is closed.\n".encode()})
    return path


def _only_document(gate: Gate, number: int, file_name: str | None, danger: str = "") -> str:
    paths = [p for p in gate.store(None).documents(number) if file_name in (None, Path(p).name)]
    if not paths:
        raise BadInput(
            f"There is no RFC {file_name or number} in {layout.FOLDER}/. See: rfcgate status"
        )
    if len(paths) > 1:
        raise GateError(
            f"{' and '.join(paths)} share a number. {danger}Run: rfcgate renumber {paths[-1]}"
        )
    return paths[0]


@contextlib.contextmanager
def _free_number(gate: Gate) -> Iterator[int]:
    """A number that no branch or worktree of this clone has. Write its file inside the block."""
    repository = gate.repository
    # The lock is on the folder itself, because a sandbox may not let us create a file there.
    lock = os.open(repository.common_dir, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stores = [gate.store(tip) for tip in {b.commit for b in list_branches(repository)}]
        tops = {repository.top, *list_worktrees(repository)}
        paths = {path for s in stores for folder in _NUMBERED_FOLDERS for path in s.paths(folder)}
        paths |= {
            f"{f}/{e.name}" for top in tops for f in _NUMBERED_FOLDERS for e in (top / f).glob("*")
        }
        taken = {layout.rfc_number_of(path) or 0 for path in paths}
        yield max({0, *taken, *head_ledger(gate).closed}) + 1
    finally:
        os.close(lock)


def _expiry(text: str, now: float) -> date | str:
    if days := re.fullmatch(r"([0-9]{1,5})d", text):
        return moment(now).date() + timedelta(days=int(days[1]))
    parse_expiry("--expires", text)
    return text
