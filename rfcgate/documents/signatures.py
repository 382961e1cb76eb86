"""Makes and checks approvals with `ssh-keygen -Y`."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from rfcgate.documents.policy import Policy, Signer, fingerprint
from rfcgate.documents.rfc import Rfc
from rfcgate.errors import GateError, MissingProgram

NAMESPACE = "rfcgate"


def statement(project: str, rfc: Rfc, role: str) -> bytes:
    """What a role signs. Stored signatures depend on every byte of it."""
    lines = ("rfcgate approval 1", f"project {project}", f"rfc {rfc.number}", f"role {role}")
    return "\n".join((*lines, f"digest {rfc.digest}", "")).encode()


def decline_statement(project: str, rfc: Rfc, role: str, reason: str) -> bytes:
    terms = statement(project, rfc, role).partition(b"\n")[2]
    return b"rfcgate decline 1\n" + terms + f"reason {reason}\n".encode(errors="replace")


def hotfix_statement(project: str, change: str) -> bytes:
    """What one person signs to let a hotfix through."""
    return f"rfcgate hotfix 1\nproject {project}\nchange {change}\n".encode()


def ssh_keygen(*args: str | Path, **options: Any) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(["ssh-keygen", *args], **options)
    except FileNotFoundError:
        raise MissingProgram("ssh-keygen is not on PATH. Install OpenSSH 8.2 or later.") from None


def sign(data: bytes, key: Path, *, agent: bool) -> bytes:
    env = {name: value for name, value in os.environ.items() if agent or name != "SSH_AUTH_SOCK"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = ssh_keygen("-q", "-Y", "sign", "-n", NAMESPACE, "-f", key, env=env, **pipes)
    signature, complaint = process.communicate(data)
    if process.returncode:
        raise GateError(
            f"ssh-keygen could not sign with {key}: {complaint.decode(errors='replace').strip()}\n"
            "A passphrase needs a terminal, and ssh-agent is used only with --agent."
        )
    return signature


def verify(
    policy: Policy, signed: dict[str, tuple[bytes, bytes]], scratch: Path | None = None
) -> dict[str, Signer]:
    """Takes a statement and its signature for each role. Returns who made the good ones."""
    with tempfile.TemporaryDirectory(prefix="rfcgate-", dir=scratch) as folder:
        running = {
            role: _start_verify(Path(folder, str(index)), role, policy.roles[role], *pair)
            for index, (role, pair) in enumerate(signed.items())
        }
        said = {role: process.communicate()[0] for role, process in running.items()}
    return {
        role: signer
        for role, process in running.items()
        for signer in policy.roles[role]
        if process.returncode == 0 and fingerprint(signer.key).encode() in said[role]
    }


def as_line(signature: bytes) -> str:
    """Without the armour, to fit on one line of a commit message."""
    return "".join(signature.decode().splitlines()[1:-1])


def from_line(line: str) -> bytes:
    return f"-----BEGIN SSH SIGNATURE-----\n{line}\n-----END SSH SIGNATURE-----\n".encode()


def _start_verify(
    stem: Path, role: str, enrolled: list[Signer], data: bytes, signature: bytes
) -> subprocess.Popen[bytes]:
    signers, signed = stem.with_suffix(".signers"), stem.with_suffix(".sig")
    signers.write_text("".join(f"{role} {signer.key}\n" for signer in enrolled))
    signed.write_bytes(signature.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))
    stem.write_bytes(data)
    with stem.open("rb") as stream:
        return ssh_keygen(
            *("-Y", "verify", "-n", NAMESPACE, "-f", signers, "-I", role, "-s", signed),
            stdin=stream,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
