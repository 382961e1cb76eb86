"""What a commit message claims: the RFCs that it cites, and a hotfix's reason.

Claims count on any line. Git's trailer rules would lose them in a squash, which indents or
bullets the old messages.
"""

import re
import unicodedata
from typing import NamedTuple

_START = r"^[ \t]*(?:[*-] )?"
_NUMBER = r"(?:RFC[- ]?|#)?[0-9]{1,9}\b"
_NUMBERS = rf"{_NUMBER}(?:(?:[ \t,;&]|and)+{_NUMBER})*"
_CITATION = re.compile(
    rf"{_START}(?:RFCs?[ \t]*:[ \t]*({_NUMBERS})|((?=RFC){_NUMBERS})[ \t.]*$)", re.I | re.M
)
_HOTFIX = re.compile(rf"{_START}Hotfix[ \t]*:(.*)", re.I | re.M)
_SCISSORS = re.compile(r"^\S+ -{24} >8 -{24}$", re.M)
REASON_PLACEHOLDER = "<what is down>"


class Claims(NamedTuple):
    rfcs: list[int]
    hotfix: str | None


def parse_claims(message: str) -> Claims:
    message = unicodedata.normalize("NFKC", message).replace("\r", "\n").removeprefix("\ufeff")
    cited = " ".join(match[1] or match[2] for match in _CITATION.finditer(message))
    numbers = dict.fromkeys(int(number) for number in re.findall(r"[0-9]+", cited))
    reasons = dict.fromkeys(reason.strip() for reason in _HOTFIX.findall(message))
    reason = "; ".join(reason for reason in reasons if reason not in ("", REASON_PLACEHOLDER))
    return Claims(list(numbers), reason or None)


def above_scissors(message: str) -> str:
    """Drop the diff that `git commit --verbose` shows in the editor."""
    return _SCISSORS.split(message, maxsplit=1)[0]
