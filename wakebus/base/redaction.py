"""Keeping secrets out of logs, notices and issues."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from wakebus.base.text import printable

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(
    r"KEY|TOKEN(?!S)|SECRET|PASSW(OR)?D|PASSPHRASE|LICEN[CS]E|CREDENTIAL|DATABASE_URL|WEBHOOK"
    r"|COOKIE|HEADERS|(^|_)(PAT|PASS|PW|AUTH|DSN)($|_)|_PWD$",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
# A shorter value would match ordinary words and numbers.
_SHORTEST_SECRET = 6
# Programs wrap base64 and hex into lines, so these are also looked for in pieces of this length.
_PIECE = 20

# Secrets that are known by their look. What the first group matches is kept.
_SECRET_SHAPES = (
    r"()postgres(?:ql)?(?:\+\w+)?://\S+",
    r"(://)[^/\s]+(?=@)",
    r"()\b(?:gh[pousr]_|github_pat_|cw[st]_|sk-)[\w-]{16,}",
    r"(\bbearer\s+|\bauthorization:\s*\w+\s+)\S+",
    r"((?:password|token|secret)\s*=\s*)(?:'(?:\\.|[^'\\])*'|\S+)",
    # Postgres quotes the offending row or value, which may be mail and may span lines.
    r"(^(?:DETAIL|CONTEXT|QUERY): |Failing row contains ).*",
    r'(invalid input \w+ for [^:\n]+: )".*',
)


def is_secret(name: str, value: str) -> bool:
    names_a_file = value.startswith("/") and os.path.exists(value)  # noqa: PTH110
    return bool(_SECRET_NAME.search(name)) and not names_a_file


def holds_secret(name: str, value: str) -> bool:
    return is_secret(name, value) or bool(_PASSWORD_IN_URL.search(value))


def _secrets(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        if is_secret(name, value):
            yield value
            yield from map(str.strip, value.splitlines())
        for password in _PASSWORD_IN_URL.findall(value):
            yield from (password, unquote(password))


def _with_pieces(encoded: str) -> Iterator[str]:
    yield encoded
    last = len(encoded) - _PIECE
    if last > 0:
        yield from (encoded[start : start + _PIECE] for start in (*range(0, last, _PIECE), last))


def _spellings(secret: str) -> Iterator[str]:
    """As shells, Python, URLs, hex and base64 would write it."""
    data = secret.encode(errors="surrogateescape")
    yield from (secret, repr(secret)[1:-1], quote(data, safe=""), quote(data), quote_plus(data))
    yield from (secret.replace("'", escaped) for escaped in ("'\\''", "'\"'\"'"))
    yield re.sub(r'(["$`\\])', r"\\\1", secret)
    yield re.sub(r"([^\w@%+=:./-])", r"\\\1", secret)  # printf %q
    yield from _with_pieces(data.hex())
    # Inside longer base64 text, it has one of three spellings, less the characters at its ends.
    for offset in range(3):
        encoded = b64encode(bytes(offset) + data).decode()
        yield from _with_pieces(encoded[(offset * 4 + 2) // 3 : (offset + len(data)) * 4 // 3])


@lru_cache(256)  # a listener asks at every boot, and only the session's token is new
def _printed_forms(secret: str) -> frozenset[str]:
    forms = set(_spellings(secret))
    for _ in range(2):  # an engine's JSON may quote a tool's JSON
        forms |= {
            json.dumps(form, ensure_ascii=only_ascii)[1:-1]
            for form in forms
            if not (form.isascii() and form.isalnum())
            for only_ascii in (True, False)
        }
    return frozenset(forms)


def secret_forms(environment: Mapping[str, str] = os.environ) -> list[str]:
    """Each secret of the environment in every form that it may be printed in, longest first."""
    secrets = {secret for secret in _secrets(environment) if len(secret) >= _SHORTEST_SECRET}
    forms = {form for secret in secrets for form in _printed_forms(secret)}
    return sorted(forms, key=len, reverse=True)


def hide(text: str, forms: list[str]) -> str:
    """For logs, which otherwise stay as they were printed. `forms` is from `secret_forms`."""
    for form in forms:
        text = text.replace(form, HIDDEN)
    return text


def redact(text: str, environment: Mapping[str, str] = os.environ) -> str:
    """For text that leaves the machine: also removes quoted rows and control characters."""
    text = printable(hide(text, secret_forms(environment)).encode(errors="replace").decode())
    for shape in _SECRET_SHAPES:
        text = re.sub(shape, rf"\1{HIDDEN}", text, flags=re.IGNORECASE | re.MULTILINE | re.DOTALL)
    return text
