"""Path patterns, as in .gitignore."""

import functools
import re
from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec

from rfcgate.errors import BadInput


def matches(patterns: Sequence[str], path: str) -> bool:
    exact, folded = _compile(tuple(patterns))
    # pathspec's wildcards stop at a newline, which git allows in a name.
    path = path.replace("\n", " ")
    # On a Mac, Listener/loop.py is checked out over listener/loop.py.
    return exact.match_file(path) or folded.match_file(path.lower())


def validate(where: str, patterns: Sequence[str]) -> None:
    """Refuse what no release has accepted. `mistakes` has the stricter rules for new files."""
    for pattern in patterns:
        if pattern.startswith(("./", "../", "#")) or not pattern.strip():
            raise BadInput(
                f"{where}: the pattern {pattern!r} matches nothing. "
                "Write it from the top of the repository, as in .gitignore: /listener/"
            )
        try:
            _compile((pattern,))
        except ValueError, re.error:
            raise BadInput(f"{where}: {pattern!r} is not a .gitignore pattern.") from None


def unmatched(patterns: Sequence[str], files: Iterable[str]) -> list[str]:
    """The patterns that select none of these files, once the exclusions are applied."""
    selected = [file for file in files if matches(patterns, file)]
    including = [pattern for pattern in patterns if not pattern.startswith("!")]
    return [p for p in including if not any(matches([p], file) for file in selected)]


def literal(path: str) -> str:
    """The pattern that matches just this path."""
    escaped = re.sub(r"([\\*?\[,;{]|(?<= )[-!])", r"\\\1", path)
    return "/" + re.sub(r"\n|\s(?=/|\Z)|(?<=/)\s", "?", escaped)


@functools.lru_cache(maxsize=1024)
def _compile(patterns: tuple[str, ...]) -> tuple[GitIgnoreSpec, GitIgnoreSpec]:
    return (
        GitIgnoreSpec.from_lines(patterns),
        GitIgnoreSpec.from_lines(pattern.lower() for pattern in patterns),
    )
