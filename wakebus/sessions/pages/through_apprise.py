"""The notify command for an Apprise URL. Only this short-lived process imports Apprise.

The page is on standard input, and its first line is the title. The URL is in a variable, since
anyone on the machine can read a process's arguments.
"""

import logging
import os
import re
import sys
from collections.abc import Mapping
from urllib.parse import unquote

import apprise

from wakebus.base.redaction import HIDDEN, hide, redact
from wakebus.config.notify import expand
from wakebus.sessions.pages.delivery import URL_VARIABLE


class _Complaints(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.texts.append(record.getMessage())


def load(url: str, environment: Mapping[str, str]) -> apprise.Apprise:
    """Raises ValueError, whose text holds nothing of the URL."""
    services = apprise.Apprise()
    if not services.add([*expand(url, environment).split()]):
        raise ValueError("Apprise does not understand the URL. See https://appriseit.com")
    return services


def _without_url(text: str, url: str) -> str:
    """Any part of a URL may be its secret: a path, a topic or even the host."""
    parts = re.findall(r"[^:/@?&=,\s]{4,}", url.partition("://")[2])
    hidden = sorted({*parts, *map(unquote, parts), *map(str.lower, parts)}, key=len, reverse=True)
    return redact(hide(text, [part for part in hidden if part not in HIDDEN]))


def main() -> None:
    url, complaints = os.environ[URL_VARIABLE], _Complaints()
    logging.getLogger().addHandler(complaints)
    title, _, body = sys.stdin.buffer.read().decode(errors="replace").strip().partition("\n")
    try:
        services = load(url, os.environ)
    except ValueError as error:
        sys.exit(f"{error}.")
    # Declared as text, so that a service that shows HTML or Markdown gets it escaped.
    if not services.notify(body or title, title * bool(body), body_format="text"):
        why = _without_url(" ".join(complaints.texts), expand(url, os.environ))
        sys.exit(why or "Apprise gave no reason.")


if __name__ == "__main__":
    main()
