"""The RFCs in one tree, or in the working tree, and who has signed each."""

import functools
from pathlib import Path
from typing import NamedTuple

from rfcgate.documents import layout, signatures
from rfcgate.documents.policy import Policy, Signer, parse_policy
from rfcgate.documents.rfc import Rfc, parse_rfc
from rfcgate.errors import BadInput
from rfcgate.git.repository import Repository, refuse_oversize

_parse_rfc = functools.lru_cache(maxsize=32)(parse_rfc)


class Approval(NamedTuple):
    rfc: Rfc
    signed: dict[str, Signer]
    missing: list[str]
    """The roles with no good signature."""
    void: list[str]
    """The missing roles that have a signature file which fails to verify."""


class RfcStore:
    """Reads from `tree`, or from the working tree when that is None."""

    def __init__(self, repository: Repository, tree: str | None, verified: VerifiedCache) -> None:
        self._repository = repository
        self._tree = tree
        self._verified = verified

    def read(self, path: str) -> bytes | None:
        if self._tree:
            return self._repository.read(self._tree, path)
        file = self._repository.top / path
        if not file.is_file():
            return None
        refuse_oversize(path, file.stat().st_size)
        return file.read_bytes()

    def paths(self, folder: str = layout.FOLDER) -> list[str]:
        if self._tree:
            names = self._repository.names(self._tree, folder)
        else:
            names = sorted(file.name for file in Path(self._repository.top, folder).glob("*"))
        return [f"{folder}/{name}" for name in names]

    def policy(self) -> Policy | None:
        data = self.read(layout.POLICY)
        return None if data is None else parse_policy(data)

    def numbered(self) -> dict[str, int]:
        """The path and number of each RFC."""
        numbers = {path: layout.document_number(path) for path in self.paths()}
        return {path: number for path, number in numbers.items() if number is not None}

    def files_of(self, number: int) -> list[str]:
        """The signatures, declines and proposed policy that carry this number."""
        paths = [*self.paths(layout.SIGNATURES), *self.paths(layout.PROPOSED)]
        return [path for path in paths if layout.rfc_number_of(path) == number]

    def documents(self, number: int) -> list[str]:
        """Usually one path, but two branches may each have taken the number."""
        digits = str(number)
        return [p for p in self.paths() if digits in p and layout.document_number(p) == number]

    def rfc(self, path: str) -> Rfc:
        return _parse_rfc(path, self.read(path) or b"")

    def approval(self, rfc: Rfc, policy: Policy) -> Approval:
        files = {role: self.read(layout.signature_path(rfc.number, role)) for role in policy.roles}
        found = {role: data for role, data in files.items() if data is not None}
        key = (policy.digest, rfc.number, rfc.digest, *files.values())
        if key not in self._verified.signers:
            pairs = {r: (signatures.statement(policy.project, rfc, r), found[r]) for r in found}
            scratch = self._repository.scratch
            self._verified.signers[key] = signatures.verify(policy, pairs, scratch) if found else {}
        signed = self._verified.signers[key]
        missing = [role for role in policy.roles if role not in signed]
        return Approval(rfc, signed, missing, [role for role in missing if role in found])

    def declines(self, approval: Approval, policy: Policy) -> dict[str, str]:
        """For each role that has declined this text of the RFC: who did, and why."""
        rfc, reasons, signed = approval.rfc, {}, {}
        for role in approval.missing:
            if data := self.read(layout.decline_path(rfc.number, role)):
                line, _, signature = data.partition(b"\n")
                reasons[role] = line.decode("utf-8-sig", errors="replace").strip()
                statement = signatures.decline_statement(policy.project, rfc, role, reasons[role])
                signed[role] = (statement, signature)
        signers = signatures.verify(policy, signed, self._repository.scratch) if signed else {}
        return {role: f"{signer.name}: {reasons[role]}" for role, signer in signers.items()}

    def best_approval(self, number: int, policy: Policy, *, retro: bool = False) -> Approval | None:
        """The RFC with this number. A draft that shares the number cannot hide an approved one."""
        # Most commits leave the folder unchanged, so its tree id makes a good cache key.
        folder = self._tree and self._repository.object_id(f"{self._tree}:{layout.FOLDER}")
        key = (folder, number, policy.digest, retro)
        if not folder or key not in self._verified.approvals:
            self._verified.approvals[key] = self._best_approval(number, policy, retro)
        return self._verified.approvals[key]

    def _best_approval(self, number: int, policy: Policy, retro: bool) -> Approval | None:
        approvals, errors = [], []
        for path in self.documents(number):
            try:
                if (rfc := self.rfc(path)).retro or not retro:
                    approvals.append(self.approval(rfc, policy))
            except BadInput as error:
                errors.append(error)
        if errors and not approvals:
            raise errors[0]
        return min(approvals, key=lambda approval: len(approval.missing), default=None)


class VerifiedCache:
    """What this process has verified already, by content."""

    def __init__(self) -> None:
        self.approvals: dict[tuple[object, ...], Approval | None] = {}
        self.signers: dict[tuple[object, ...], dict[str, Signer]] = {}
