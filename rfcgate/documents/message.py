"""What a commit message claims: the RFCs that it cites, and a hotfix's reason.

Claims count on any line. Git's trailer rules would lose them in a squash, which indents or
bullets the old messages.
"""

import re
import unicodedata
from typing import NamedTuple

REASON_PLACEHOLDER = "<what is down>"
SIGNATURE_LABEL = "Hotfix-Signature"

_START = r"^[ \t]*(?:[*-] )?"
_FILE = r"(?:\S*/)?rfcs/(?:rfc-?)?([0-9]{1,9})(?:[-_]\S*)?\.md"
_NUMBER = r"(?:RFC[- ]?)?#?[0-9]{1,9}\b"
_NUMBERS = rf"{_NUMBER}(?:(?:[ \t,;&]|and)+{_NUMBER})*"
_NAMED = rf"RFCs?[- ]?{_NUMBERS}"
_VERB = r"(?:implements|refs?|see|per|under|closes|fixes|part of|approved (?:by|in)):?[ \t]+"
_CITATION = re.compile(
    rf"{_START}RFCs?[ \t]*[:=][ \t]*({_NUMBERS})"
    rf"|{_START}(?:{_VERB})?({_NAMED})(?:[ \t.]*$|:| \(| - )"
    rf"|^(?![ \t]*(?:#|Revert \")).*?[(\[]({_NAMED}|RFC: ?{_NUMBERS})[)\]]",
    re.I | re.M,
)

_HOTFIX = re.compile(rf"{_START}Hotfix[ \t]*:(.*)", re.I | re.M)
_SIGNATURE = re.compile(rf"^[ \t]*{SIGNATURE_LABEL}:[ \t]*([A-Za-z0-9+/=]+)[ \t]*$", re.M)
# The message's own subject, and those that `git merge --squash` and GitHub's squash quote.
_SUBJECTS = re.compile(r"\A\s*.*|^Date: .*\n\n.*|^[ \t]*[*-] .*", re.M)
_TEMPLATE_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.S)
_BRACKETED = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\([^()]*\)|\{[^{}]*\}")
_DENIAL = re.compile(
    r"\W*(?:n/a\b|(?:no|none|nope)\s*[,.;:(-]|(?:this is )?not an? (?:hotfix|outage))"
)
_FILLER = re.compile(
    r"n|a|na|y|yes|no|nope|none|nil|null|not|true|false|applicable|needed|required|tbd|tba|todo"
    r"|x+|foo|test|fix|fixme|hotfix|urgent|reason|why|here|the|your|what|is|down|placeholder"
)
_SCISSORS = re.compile(r"^\S+ -{24} >8 -{24}$", re.M)


class Claims(NamedTuple):
    rfcs: list[int]
    hotfix: str | None
    """The reason on any line that starts with `Hotfix:`. Landed history is read by this."""
    doubt: str | None
    """Why that may not be meant as a declaration. A commit with a doubt cannot land as a hotfix."""
    signatures: list[str]


def parse_claims(message: str) -> Claims:
    message = unicodedata.normalize("NFKC", message).replace("\r\n", "\n").replace("\r", "\n")
    message = message.removeprefix("\ufeff")
    mentioned = _reasons(message)
    if not mentioned:
        return Claims(_citations(message), None, None, [])
    in_body = _reasons(_TEMPLATE_COMMENT.sub("", _SUBJECTS.sub("", message)))
    declared = [reason for reason in in_body if not is_placeholder(reason)]
    doubt = None
    if not declared and (in_body or is_placeholder(mentioned[0])):
        doubt = f"{(in_body or mentioned)[0]!r} is not a reason"
    elif not declared:
        doubt = "a subject, a list item or a comment does not declare one"
    reason = "; ".join(declared or mentioned)
    return Claims(_citations(message), reason, doubt, _SIGNATURE.findall(message))


def is_placeholder(reason: str) -> bool:
    words = re.findall(r"[^\W\d_]+", _BRACKETED.sub("", reason.lower()))
    return bool(_DENIAL.match(reason.lower())) or all(map(_FILLER.fullmatch, words))


def without_hotfix(message: str) -> str:
    """The message less its `Hotfix:` and signature lines. The subject stays as it is."""
    subject, newline, body = message.strip().partition("\n")
    return subject + newline + _SIGNATURE.sub("", _HOTFIX.sub("", body)).rstrip()


def above_scissors(message: str) -> str:
    """Drop the diff that `git commit --verbose` shows in the editor."""
    return _SCISSORS.split(message, maxsplit=1)[0]


def _citations(message: str) -> list[int]:
    if "rfc" not in message.lower():
        return []
    # Markdown's emphasis goes, and an RFC's path or address is read as its name.
    words = re.sub(r"\*\*|`", "", message)
    words = re.sub(r"(?<!\S)\S{1,300}\.md\S{0,3}(?!\S)", _path_as_name, words)
    cited = " ".join(match[1] or match[2] or match[3] for match in _CITATION.finditer(words))
    return list(dict.fromkeys(int(number) for number in re.findall(r"[0-9]+", cited)))


def _path_as_name(word: re.Match[str]) -> str:
    return re.sub(rf"^(RFC:)?{_FILE}", r"\1RFC-\2", word[0], flags=re.I)


def _reasons(message: str) -> list[str]:
    reasons = dict.fromkeys(reason.strip() for reason in _HOTFIX.findall(message))
    return [reason for reason in reasons if reason not in ("", REASON_PLACEHOLDER)]
