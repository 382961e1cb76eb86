"""Showing that long work goes on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.text import Text


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str], object]]:
    """A spinner on a terminal, and nothing elsewhere. Yields a function that changes its text."""
    if not (sys.stderr.isatty() and sys.stdout.isatty()):
        yield lambda _: None
        return
    with Console(stderr=True).status(Text(doing)) as spinner:
        yield lambda doing: spinner.update(Text(doing))
