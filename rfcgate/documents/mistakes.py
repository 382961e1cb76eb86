"""Things in a policy or an RFC that parse, but do not mean what their writer meant.

They are refused when a file is written, committed or signed. They cannot be parse errors, because
files that already have them must stay valid.
"""

import difflib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from rfcgate.documents import layout, patterns, yaml_text
from rfcgate.documents.rfc import FIELD_NAMES, front_matter
from rfcgate.errors import BadInput

_CANNOT_MATCH = {
    r"\s-\s": "it looks like a list item that is indented too far",
    r"\{.*,.*\}": "braces are not expanded, so give each pattern as its own item",
    r"[,;][\s/]|[/*][,;]|,$|\s!?[/*]|/\s|\n": "it looks like several patterns in one item",
    r"^!?\s|^!?[\"'`\u201c\u2018]": "it starts with a space or a quotation mark",
    r"//|(^!?|/)\.\.?(/|$)|^!?(~/|/?$)": "write the path from the repository's top",
    r"\\\w|\\$": "separate folders with /",
}
_ESCAPED = re.compile(r"\\[^\w\n]")
_OTHER_NAMES = {
    **dict.fromkeys(("path", "paths", "file", "files", "protect", "covers", "patterns"), "scope"),
    **dict.fromkeys(("commit", "commits", "hotfix", "settles"), "retro"),
}


def in_patterns(where: str, written: Sequence[str]) -> Iterator[str]:
    for index, pattern in enumerate(written):
        plain = _ESCAPED.sub("x", pattern)
        cause = next((why for form, why in _CANNOT_MATCH.items() if re.search(form, plain)), None)
        if not pattern:
            yield f"{where}: an item is empty. Quote a pattern that starts with ! or #."
        elif cause:
            yield f"{where}: the pattern {pattern!r} cannot match: {cause}."
        elif pattern.startswith("!") and all(p.startswith("!") for p in written[:index]):
            yield f"{where}: {pattern!r} excludes nothing. Put it after the pattern that it limits."


def refuse_in_patterns(where: str, written: Sequence[str]) -> None:
    patterns.validate(where, written)
    refuse(list(in_patterns(where, written)))


def refuse(found: list[str]) -> None:
    if found:
        raise BadInput("\n".join(found))


def in_policy(data: bytes) -> list[str]:
    """For a policy that parses."""
    text = yaml_text.decode(layout.POLICY, data)
    protect = _items(yaml_text.load_yaml(layout.POLICY, text)["protect"])
    return [*_tags(layout.POLICY, text)] or [*in_patterns(layout.POLICY, protect)]


def in_rfc(path: str, data: bytes) -> list[str]:
    """For an RFC that parses."""
    text = front_matter(path, yaml_text.decode(path, data))
    fields = yaml_text.load_yaml(path, text)
    found = [*_tags(path, text)] or [*in_patterns(path, _items(fields.get("scope", "")))]
    for name in unread_fields(path, data):
        close = difflib.get_close_matches(name.lower(), FIELD_NAMES, cutoff=0.85)
        meant = close[0] if close else _OTHER_NAMES.get(name.lower())
        if meant and meant != "seat" and (close or not fields.get(meant)):
            found.append(f"{path}: `{name}` is not read. Write `{meant}`.")
    return found


def unread_fields(path: str, data: bytes) -> list[str]:
    return [name for name in written_fields(path, data) if name not in FIELD_NAMES]


def written_fields(path: str, data: bytes) -> dict[str, Any]:
    return dict(yaml_text.load_yaml(path, front_matter(path, yaml_text.decode(path, data))))


def _items(value: str | list[str]) -> list[str]:
    return value if isinstance(value, list) else yaml_text.as_list(value)


def _tags(where: str, text: str) -> Iterator[str]:
    for token in yaml.scan(text, yaml.BaseLoader):
        if isinstance(token, yaml.TagToken):
            written = "".join(part or "" for part in token.value)
            yield f'{where}: YAML drops {written} as a tag. Put the pattern in quotes: "!/path"'
