"""Where the gate keeps things, relative to the top of the repository."""

import re

FOLDER = "rfcs"
POLICY = "rfcs/policy.yaml"
SIGNATURES = "rfcs/signatures"
CLOSED = "rfcs/closed"
TEMPLATE = "rfcs/template.md"
HOOK_CONFIG = ".pre-commit-config.yaml"

_WORKFLOW = re.compile(r"\.github/workflows/rfcgate[^/]*\.ya?ml")
_DOCUMENT = re.compile(r"rfcs/(?i:rfc-?)?([0-9]{1,9})(?:[-_ ][^/]*)?\.md")
_SIGNATURE = re.compile(r"rfcs/signatures/([0-9]{1,9})\.[^/]+\.sig")
_CLOSURE = re.compile(r"rfcs/closed/([0-9]{1,9})")


def signature_path(number: int, role: str) -> str:
    return f"{SIGNATURES}/{number:04}.{role}.sig"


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
    """The RFC of which this path is the text, a signature or the closure."""
    if not path.startswith(FOLDER):
        return None
    numbers = (_number(kind, path) for kind in (_DOCUMENT, _SIGNATURE, _CLOSURE))
    return next((number for number in numbers if number is not None), None)


def _number(kind: re.Pattern[str], path: str) -> int | None:
    match = kind.fullmatch(path)
    return int(match[1]) if match else None
