"""An RFC: Markdown whose front matter says what it authorises, and until when."""

import re
from datetime import UTC, datetime, timedelta

import msgspec

from rfcgate.documents import layout, patterns, yaml_text
from rfcgate.errors import BadInput

_FRONT_MATTER = re.compile(r"(\s*)---[ \t]*(\n.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


class Pin(msgspec.Struct, frozen=True):
    """One change of policy, by digest. Naming the old one stops a later replay as a rollback."""

    old: str
    new: str


class _Fields(msgspec.Struct):
    """The gate ignores other fields, so `approved: true` approves nothing."""

    title: str
    expires: str
    scope: str | list[str] = []
    retro: str | list[str] = []
    policy: Pin | None = None
    retro_changes: str | list[str] = []


FIELD_NAMES = ("format", "seat", *_Fields.__struct_fields__)


class Rfc(msgspec.Struct, frozen=True):
    number: int
    path: str
    title: str
    scope: list[str]
    expires: float
    retro: list[str]
    policy: Pin | None
    digest: str
    retro_changes: list[str]
    """The change ids of the `retro` commits, which a rebase or a cherry-pick keeps."""


def parse_rfc(path: str, data: bytes) -> Rfc:
    number = layout.document_number(path)
    assert number is not None
    text = yaml_text.decode(path, data)
    fields = yaml_text.load_fields(path, front_matter(path, text), _Fields)
    scope = yaml_text.as_list(fields.scope)
    patterns.validate(path, scope)
    retro = [commit.lower() for commit in yaml_text.as_list(fields.retro)]
    for commit in retro:
        if not _COMMIT.fullmatch(commit):
            raise BadInput(f"{path}: `retro` takes commit ids of 7 digits or more, not {commit!r}.")
    pin = fields.policy
    if pin and not (_DIGEST.fullmatch(pin.old) and _DIGEST.fullmatch(pin.new)):
        raise BadInput(f"{path}: `policy` takes two digests. `rfcgate new --policy` writes them.")
    expires = parse_expiry(path, fields.expires)
    digest, changes = yaml_text.digest(text), yaml_text.as_list(fields.retro_changes)
    return Rfc(number, path, fields.title, scope, expires, retro, pin, digest, changes)


def front_matter(path: str, text: str) -> str:
    match = _FRONT_MATTER.match(text)
    if not match:
        raise BadInput(f"{path}: it must start with front matter between two `---` lines.")
    # The leading newlines stay, so that an error's line number is the file's.
    return "\n" * match[1].count("\n") + match[2]


def parse_expiry(where: str, text: str) -> float:
    """The first moment at which the RFC no longer holds. A date holds to its end, in UTC."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise BadInput(f"{where}: write `expires` as YYYY-MM-DD, not {text!r}.") from None
    whole_day = timedelta(days=len(text) <= len("YYYY-MM-DD"))
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + whole_day.total_seconds()
