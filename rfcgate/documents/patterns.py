"""Path patterns, as in .gitignore."""

import functools
import re
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from rfcgate.errors import BadInput


def matches(patterns: Sequence[str], path: str) -> bool:
    exact, folded = _compile(tuple(patterns))
    # pathspec's wildcards stop at a newline, which git allows in a name.
    path = path.replace("\n", " ")
    # On a Mac, Listener/loop.py is checked out over listener/loop.py.
    return exact.match_file(path) or folded.match_file(path.lower())


def validate(where: str, patterns: Sequence[str]) -> None:
    """Refuse a pattern that would silently match nothing."""
    for pattern in patterns:
        if pattern.startswith(("./", "../", "#")) or not pattern.strip():
            raise BadInput(
                f"{where}: the pattern {pattern!r} matches nothing. "
                "Write it from the top of the repository, as in .gitignore: /listener/"
            )
        try:
            _compile((pattern,))
        except (ValueError, re.error):
            raise BadInput(f"{where}: {pattern!r} is not a .gitignore pattern.") from None


def literal(path: str) -> str:
    """The pattern that matches just this path."""
    escaped = re.sub(r"([\\*?\[])", r"\\\1", path)
    return "/" + re.sub(r"\n|\s\Z", "?", escaped)


@functools.lru_cache(maxsize=1024)
def _compile(patterns: tuple[str, ...]) -> tuple[GitIgnoreSpec, GitIgnoreSpec]:
    return (
        GitIgnoreSpec.from_lines(patterns),
        GitIgnoreSpec.from_lines(pattern.lower() for pattern in patterns),
    )
