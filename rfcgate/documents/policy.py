"""The policy: which paths are protected, and whose keys fill each role."""

import base64
import hashlib
import re
from typing import Literal

import msgspec

from rfcgate.documents import layout, patterns, yaml_text
from rfcgate.errors import BadInput

DEFAULT_ROLES = ("lead-architect", "co-founder")
_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_KEY = re.compile(r"((?:ssh|ecdsa|sk)-[\w@.-]+)\s+([A-Za-z0-9+/]+=*)(?:\s.*)?")


class Signer(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    key: str


class _Fields(msgspec.Struct, forbid_unknown_fields=True):
    project: str
    protect: str | list[str]
    roles: dict[str, list[Signer] | Literal[""]]
    sign_hotfixes: Literal["always", "when-owed"] = "when-owed"


class Policy(msgspec.Struct, frozen=True):
    project: str
    protect: list[str]
    roles: dict[str, list[Signer]]
    digest: str
    always_sign_hotfixes: bool = False

    @property
    def armed(self) -> bool:
        return all(self.roles.values())

    def protects(self, path: str) -> bool:
        # RFCs and signatures are never protected, or the first RFC could not be committed.
        return layout.rfc_number_of(path) is None and patterns.matches(self.protect, path)

    def role_of(self, key: str) -> tuple[str, Signer] | None:
        enrolled = ((role, signer) for role, signers in self.roles.items() for signer in signers)
        return next((pair for pair in enrolled if pair[1].key == key), None)


def parse_policy(data: bytes) -> Policy:
    text = yaml_text.decode(layout.POLICY, data)
    fields = yaml_text.load_fields(layout.POLICY, text, _Fields)
    for word in (fields.project, *fields.roles):
        if not _WORD.fullmatch(word):
            raise BadInput(f"{layout.POLICY}: {word!r} may hold only letters, digits and . _ -")
    if len(fields.roles) < 2:
        raise BadInput(f"{layout.POLICY}: `roles` needs at least two roles.")
    protect = yaml_text.as_list(fields.protect)
    patterns.validate(layout.POLICY, protect)
    roles = {
        role: [
            Signer(name, public_key(f"{layout.POLICY}, the key of {name!r}", signer.key))
            for signer in signers or []
            for name in [" ".join(signer.name.split())]
        ]
        for role, signers in fields.roles.items()
    }
    _refuse_shared(roles)
    return Policy(
        fields.project, protect, roles, yaml_text.digest(text), fields.sign_hotfixes == "always"
    )


def render_policy(
    project: str,
    protect: list[str],
    roles: dict[str, list[Signer]],
    always_sign_hotfixes: bool = False,
) -> str:
    fields = {"project": project, "protect": protect, "roles": msgspec.to_builtins(roles)}
    return yaml_text.dump_yaml(
        fields | ({"sign_hotfixes": "always"} if always_sign_hotfixes else {})
    )


def public_key(where: str, line: str) -> str:
    """The type and the key, spelled one way and without the comment, so that keys compare."""
    match = _KEY.fullmatch(line.strip())
    if match and len(match[2]) % 4 == 0:
        kind, blob = match[1].encode(), base64.b64decode(match[2])
        if blob.startswith(len(kind).to_bytes(4) + kind) and b"-cert-" not in kind:
            return f"{match[1]} {base64.b64encode(blob).decode()}"
    raise BadInput(f"{where}: expected an SSH public key, such as `ssh-ed25519 AAAA...`.")


def fingerprint(key: str) -> str:
    """As ssh-keygen prints it."""
    hashed = hashlib.sha256(base64.b64decode(key.split()[1])).digest()
    return "SHA256:" + base64.b64encode(hashed).decode().rstrip("=")


def _refuse_shared(roles: dict[str, list[Signer]]) -> None:
    held: dict[str, str] = {}
    for role, signers in roles.items():
        for signer in signers:
            if not signer.name:
                raise BadInput(f"{layout.POLICY}: a key of {role} has no name.")
            for what in (f"the key {fingerprint(signer.key)}", repr(signer.name.casefold())):
                if (other := held.setdefault(what, role)) != role:
                    raise BadInput(
                        f"{layout.POLICY}: {what} is in both {other} and {role}. "
                        "The roles need different people and different keys."
                    )
