"""A state's colour. click.echo drops it anywhere but on a terminal."""

import os
from typing import Literal

import click

Tone = Literal["good", "busy", "warning", "bad", "plain"]

_WORDS: dict[Tone, str] = {
    "good": "ok answered listening",
    "busy": "running idle waiting blocked booted nudged",
    "warning": "warning paused deferred reminded unknown away cancelled drafted",
    "bad": "error failing failed parked held gone overdue",
}
_TONES = {word: tone for tone, words in _WORDS.items() for word in words.split()}
_COLOURS = {"good": "green", "busy": "cyan", "warning": "yellow", "bad": "red"}


def tone_of(state: str | None) -> Tone:
    return _TONES.get(state or "", "plain")


def coloured(text: str, tone: Tone | None = None, *, bold: bool = False) -> str:
    """Without a tone, the text is a state, which may be padded."""
    if os.environ.get("NO_COLOR"):
        return text
    return click.style(text, fg=_COLOURS.get(tone or tone_of(text.strip())), bold=bold or None)
