"""Writing the first policy, and adding people's keys to it."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from rfcgate.authoring.files import built_in_template, slug, write_files
from rfcgate.documents import keys, layout, mistakes, yaml_text
from rfcgate.documents.policy import Policy, Signer, parse_policy, render_policy
from rfcgate.errors import BadInput, GateError
from rfcgate.rules.checkout import working_policy
from rfcgate.rules.gate import Gate


def init(gate: Gate, protect: list[str], roles: Sequence[str], project: str | None) -> Policy:
    top = gate.repository.top
    if (top / layout.POLICY).exists():
        raise GateError(f"{layout.POLICY} exists already. Edit it to protect other paths.")
    mistakes.refuse_in_patterns("--protect", protect)
    # The random part keeps signatures from carrying over to another project of the same name.
    project = project or f"{slug(top.name) or 'project'}-{secrets.token_hex(4)}"
    policy = _write_policy(top, render_policy(project, protect, {role: [] for role in roles}))
    if not (top / layout.TEMPLATE).exists():
        write_files(top, {layout.TEMPLATE: built_in_template().encode()})
    return policy


def enroll(
    gate: Gate, role: str, name: str, key_file: Path | None, replace: bool
) -> tuple[Policy, Path]:
    """Returns the edited policy, and the file of the key that was enrolled."""
    gate.require_person("enrol a key")
    policy = working_policy(gate)
    if role not in policy.roles:
        raise BadInput(f"There is no role {role!r}. The roles are {', '.join(policy.roles)}.")
    key_file = key_file or keys.dedicated_key(name, fresh=replace)
    signer = Signer(" ".join(name.split()), keys.read_public_key(key_file))
    kept = [
        other
        for other in policy.roles[role]
        if other.key != signer.key
        and not (replace and other.name.casefold() == signer.name.casefold())
    ]
    if {*kept, signer} == {*policy.roles[role]}:
        if replace:
            raise GateError(f"That is {name}'s key already. Leave out --key to make a new one.")
        return policy, key_file
    text = yaml_text.decode(layout.POLICY, gate.store(None).read(layout.POLICY) or b"")
    roles = {**policy.roles, role: [*kept, signer]}
    rendered = render_policy(policy.project, policy.protect, roles, policy.always_sign_hotfixes)
    edited = yaml_text.replace_field(text, rendered, "roles")
    return _write_policy(gate.repository.top, edited), key_file


def _write_policy(top: Path, text: str) -> Policy:
    policy = parse_policy(text.encode())
    write_files(top, {layout.POLICY: text.encode()})
    return policy
