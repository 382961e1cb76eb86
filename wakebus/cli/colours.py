"""A state's colour. click.echo drops it anywhere but on a terminal."""

import os

import click

from wakebus.console.tones import Tone, tone_of

_COLOURS = {"good": "green", "busy": "cyan", "warning": "yellow", "bad": "red"}


def coloured(text: str, tone: Tone | None = None, *, bold: bool = False) -> str:
    """Without a tone, the text is a state, which may be padded."""
    if os.environ.get("NO_COLOR"):
        return text
    return click.style(text, fg=_COLOURS.get(tone or tone_of(text.strip())), bold=bold or None)
