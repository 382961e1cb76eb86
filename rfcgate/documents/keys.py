"""Finds and makes the keys that people approve with."""

import itertools
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from rfcgate.documents import signatures
from rfcgate.documents.policy import Policy, Signer, public_key
from rfcgate.documents.signatures import ssh_keygen
from rfcgate.errors import BadInput, GateError

_PREFIX = "rfcgate_"
_MAX_KEY_BYTES = 65536


def read_public_key(file: Path) -> str:
    """The public key in `file`, or the public half of the private key in it."""
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read(_MAX_KEY_BYTES)
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}.") from None
    if "PRIVATE KEY-----" in text:
        if (public := Path(f"{file}.pub")).is_file():
            return read_public_key(public)
        text = ssh_keygen("-y", "-f", file, stdout=subprocess.PIPE).communicate()[0].decode()
    return public_key(str(file), text)


def dedicated_key(name: str, *, fresh: bool) -> Path:
    """This person's key for approvals alone, made now if there is none or `fresh` is set.

    A coding agent usually holds its owner's ssh-agent and can read the owner's files. Only a
    passphrase that it never sees keeps it from signing.
    """
    file = Path.home() / ".ssh" / (_PREFIX + re.sub(r"[^\w.-]", "_", name))
    if fresh:  # The old key stays, since it must approve its own replacement.
        numbered = (file.with_name(f"{file.name}_{n}") for n in itertools.count(2))
        file = next(free for free in itertools.chain([file], numbered) if not free.exists())
    if file.exists():
        if not _has_passphrase(file):
            raise GateError(f"{file} has no passphrase. Run: ssh-keygen -p -f {file}")
        return file
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if ssh_keygen("-q", "-t", "ed25519", "-C", f"rfcgate {name}", "-f", file).wait():
        raise GateError(f"ssh-keygen could not make {file}.")
    if not _has_passphrase(file):
        file.unlink()
        Path(f"{file}.pub").unlink()
        raise GateError(
            "No key was made: it needs a passphrase, or any program of yours could approve.\n"
            "Run this in a terminal and choose one, or enrol a key that you have with --key."
        )
    return file


def signs_without_asking(file: Path) -> bool:
    """Whether the private key is on this machine with no passphrase. Hardware keys need a touch."""
    private = file.with_suffix("") if file.suffix == ".pub" else file
    return not read_public_key(file).startswith("sk-") and not _has_passphrase(private)


class OwnKey(NamedTuple):
    """An enrolled key on this machine."""

    file: Path
    role: str
    signer: Signer

    def sign(self, policy: Policy, statement: bytes, *, agent: bool) -> bytes:
        private = self.file if agent or self.file.suffix != ".pub" else self.file.with_suffix("")
        signature = signatures.sign(statement, private, agent=agent)
        if not signatures.verify(policy, {self.role: (statement, signature)}):
            raise GateError(f"{private} is not the private half of the enrolled key.")
        return signature


def own_key(policy: Policy, file: Path | None) -> OwnKey:
    file = file or _find_enrolled_key(policy)
    if enrolled := policy.role_of(read_public_key(file)):
        return OwnKey(file, *enrolled)
    raise GateError(f"{file} is not enrolled in the policy in force, so it cannot sign.")


def _find_enrolled_key(policy: Policy) -> Path:
    """The one dedicated key on this machine that the policy knows."""
    files = sorted((Path.home() / ".ssh").glob(f"{_PREFIX}*.pub"))
    enrolled = [file for file in files if policy.role_of(read_public_key(file))]
    if len(enrolled) != 1:
        raise BadInput(
            f"Found {len(enrolled)} enrolled keys among ~/.ssh/{_PREFIX}*. Name yours: --key FILE"
        )
    return enrolled[0]


def _has_passphrase(file: Path) -> bool:
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return ssh_keygen("-y", "-P", "", "-f", file, **quiet).wait() != 0
