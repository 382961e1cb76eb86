"""Where the gate keeps things, relative to the top of the repository."""

import re

FOLDER = "rfcs"
POLICY = "rfcs/policy.yaml"
SIGNATURES = "rfcs/signatures"
CLOSED = "rfcs/closed"
PROPOSED = "rfcs/proposed"
TEMPLATE = "rfcs/template.md"
HOOK_CONFIG = ".pre-commit-config.yaml"

_WORKFLOW = re.compile(r"\.github/workflows/rfcgate[^/]*\.ya?ml")
_DOCUMENT = re.compile(r"rfcs/(?i:rfc-?)?([0-9]{1,9})(?:[-_ ][^/]*)?\.md")
_SIGNATURE = re.compile(r"rfcs/signatures/([0-9]{1,9})\.[^/]+\.(?:sig|declined)")
_PROPOSAL = re.compile(r"rfcs/proposed/([0-9]{1,9})\.yaml")
_CLOSURE = re.compile(r"rfcs/closed/([0-9]{1,9})")


def signature_path(number: int, role: str) -> str:
    return f"{SIGNATURES}/{number:04}.{role}.sig"


def decline_path(number: int, role: str) -> str:
    return f"{SIGNATURES}/{number:04}.{role}.declined"


def proposal_path(number: int) -> str:
    """A copy of the policy that an RFC pins, which can be committed before it is approved."""
    return f"{PROPOSED}/{number:04}.yaml"


def closure_path(number: int) -> str:
    return f"{CLOSED}/{number:04}"


def is_gate_file(path: str) -> bool:
    """The gate's own files are protected under every policy, and no hotfix can change them."""
    return path == POLICY or bool(_WORKFLOW.fullmatch(path))


def document_number(path: str) -> int | None:
    return _number(_DOCUMENT, path)


def closure_number(path: str) -> int | None:
    return _number(_CLOSURE, path)


def rfc_number_of(path: str) -> int | None:
    """The RFC of which this path is the text, a decision, the proposed policy or the closure."""
    if not path.startswith(FOLDER):
        return None
    numbers = (_number(kind, path) for kind in (_DOCUMENT, _SIGNATURE, _PROPOSAL, _CLOSURE))
    return next((number for number in numbers if number is not None), None)


def _number(kind: re.Pattern[str], path: str) -> int | None:
    match = kind.fullmatch(path)
    return int(match[1]) if match else None
