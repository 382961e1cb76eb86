"""Writes the gate's files in the working tree. Nothing here stages or commits."""

import difflib
import re
import secrets
import unicodedata
from collections.abc import Sequence
from datetime import date, timedelta
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from rfcgate.documents import keys, layout, patterns, signatures, yaml_text
from rfcgate.documents.policy import Policy, Signer, parse_policy, render_policy
from rfcgate.documents.rfc import Rfc, parse_expiry, parse_rfc
from rfcgate.errors import BadInput, GateError
from rfcgate.rules.checkout import head_ledger, signing_policy, working_policy
from rfcgate.rules.debt import moment
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger import Ledger
from rfcgate.rules.ledger_cache import cached_ledger


class Signing(NamedTuple):
    """An approval that is ready to sign, with everything its signer should read."""

    policy: Policy
    rfc: Rfc
    role: str
    signer: Signer
    key: Path
    text: str
    policy_diff: str


def init(gate: Gate, protect: list[str], roles: Sequence[str], project: str | None) -> None:
    top = gate.repository.top
    if (top / layout.POLICY).exists():
        raise GateError(f"{layout.POLICY} exists already. Edit it to protect other paths.")
    # The random part keeps signatures from carrying over to another project of the same name.
    project = project or f"{_slug(top.name) or 'project'}-{secrets.token_hex(4)}"
    _write_policy(top, render_policy(project, protect, {role: [] for role in roles}))
    if not (top / layout.TEMPLATE).exists():
        _write(top / layout.TEMPLATE, _built_in_template().encode())


def enroll(gate: Gate, role: str, name: str, key_file: Path | None, replace: bool) -> Policy:
    gate.require_person("enrol a key")
    policy = working_policy(gate)
    if role not in policy.roles:
        raise BadInput(f"There is no role {role!r}. The roles are {', '.join(policy.roles)}.")
    signer = Signer(name, keys.read_public_key(key_file or keys.dedicated_key(name)))
    kept = [
        other
        for other in policy.roles[role]
        if other.key != signer.key and not (replace and other.name.casefold() == name.casefold())
    ]
    text = yaml_text.decode(layout.POLICY, gate.store(None).read(layout.POLICY) or b"")
    roles = {**policy.roles, role: [*kept, signer]}
    rendered = render_policy(policy.project, policy.protect, roles, policy.always_sign_hotfixes)
    return _write_policy(gate.repository.top, yaml_text.replace_field(text, rendered, "roles"))


def new(
    gate: Gate, title: str, scope: list[str], retro: list[str], pin_policy: bool, expires: str
) -> Path:
    ledger = head_ledger(gate)
    in_force = signing_policy(gate, ledger)
    if not (title := " ".join(title.split())):
        raise BadInput("An RFC needs a title.")
    patterns.validate("--scope", scope)
    fields: dict[str, Any] = {"title": title, "scope": scope, "expires": _expiry(expires, gate.now)}
    if retro:
        fields["retro"] = [gate.repository.require_commit(commit) for commit in retro]
        named = (cached_ledger(gate, commit).find(commit) for commit in fields["retro"])
        if changes := [override.change for override in named if override]:
            fields["retro_changes"] = changes
    if pin_policy or patterns.matches(scope, layout.POLICY) or not (scope or retro):
        proposed = working_policy(gate)
        if proposed != in_force:
            fields["policy"] = {"old": in_force.digest, "new": proposed.digest}
        elif pin_policy:
            raise GateError(f"{layout.POLICY} is the policy in force. Edit it, then pin it.")

    template = gate.store(None).read(layout.TEMPLATE)
    body = yaml_text.decode(layout.TEMPLATE, template) if template else _built_in_template()
    name = f"{_next_number(gate, ledger):04}-{_slug(title) or 'rfc'}.md"
    file = gate.repository.top / layout.FOLDER / name
    _write(file, f"---\n{yaml_text.dump_yaml(fields)}---\n\n# {title}\n\n{body}".encode())
    return file


def prepare_approval(gate: Gate, number: int, key: Path | None) -> Signing:
    gate.require_person("sign")
    ledger = head_ledger(gate)
    policy = signing_policy(gate, ledger)
    store = gate.store(None)
    paths = _documents(gate, number)
    if len(paths) > 1:
        raise GateError(f"{' and '.join(paths)} share a number. Give one of them a free number.")
    if number in ledger.closed or store.read(layout.closure_path(number)) is not None:
        raise GateError(f"RFC {number} is closed, and stays closed. Write another: rfcgate new")
    # Read once, so that the text shown is the text signed.
    data = store.read(paths[0]) or b""
    rfc = parse_rfc(paths[0], data)
    own = keys.own_key(policy, key)
    text = yaml_text.decode(rfc.path, data)
    return Signing(
        policy, rfc, own.role, own.signer, own.file, text, _policy_diff(gate, rfc, policy)
    )


def approve(gate: Gate, signing: Signing, *, agent: bool) -> str:
    policy, rfc, role, signer, key, *_ = signing
    statement = signatures.statement(policy.project, rfc, role)
    signature = keys.OwnKey(key, role, signer).sign(policy, statement, agent=agent)
    path = layout.signature_path(rfc.number, role)
    _write(gate.repository.top / path, signature)
    return path


def close(gate: Gate, number: int) -> str:
    _documents(gate, number)
    path = layout.closure_path(number)
    _write(gate.repository.top / path, f"RFC {number} is closed.\n".encode())
    return path


def _documents(gate: Gate, number: int) -> list[str]:
    if paths := gate.store(None).documents(number):
        return paths
    raise BadInput(f"There is no RFC {number} in {layout.FOLDER}/. See: rfcgate status")


def _policy_diff(gate: Gate, rfc: Rfc, in_force: Policy) -> str:
    """The change of policy that the RFC pins, as a diff for the signer to read."""
    if rfc.policy is None:
        return ""
    proposed = working_policy(gate)
    if (rfc.policy.old, rfc.policy.new) != (in_force.digest, proposed.digest):
        raise GateError(
            f"RFC {rfc.number} pins a change of policy that is not the one in this working tree.\n"
            f"Get the proposed {layout.POLICY} from the RFC's author, or pin this one: "
            'rfcgate new "Title" --policy'
        )
    old, new = (
        render_policy(p.project, p.protect, p.roles, p.always_sign_hotfixes)
        for p in (in_force, proposed)
    )
    lines = difflib.unified_diff(old.splitlines(True), new.splitlines(True), "in force", "proposed")
    return "".join(lines)


def _next_number(gate: Gate, ledger: Ledger) -> int:
    store = gate.store(None)
    paths = [*store.paths(), *store.paths(layout.SIGNATURES), *store.paths(layout.CLOSED)]
    return max([0, *ledger.closed, *(layout.rfc_number_of(path) or 0 for path in paths)]) + 1


def _expiry(text: str, now: float) -> date | str:
    if days := re.fullmatch(r"([0-9]{1,5})d", text):
        return moment(now).date() + timedelta(days=int(days[1]))
    parse_expiry("--expires", text)
    return text


def _slug(title: str) -> str:
    ascii_title = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", ascii_title.lower()))[:60].rstrip("-")


def _built_in_template() -> str:
    return resources.files("rfcgate").joinpath("templates/rfc.md").read_text("utf-8")


def _write_policy(top: Path, text: str) -> Policy:
    policy = parse_policy(text.encode())
    _write(top / layout.POLICY, text.encode())
    return policy


def _write(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
