"""Whether a state is good or bad news, for the terminal and the dashboard alike."""

from typing import Literal

Tone = Literal["good", "busy", "warning", "bad", "plain"]

_WORDS: dict[Tone, str] = {
    "good": "ok answered listening approved",
    "busy": "running idle waiting blocked booted nudged",
    "warning": "warning paused deferred reminded unknown away cancelled drafted asked",
    "bad": "error failing failed parked held gone overdue exhausted denied",
}
_TONES = {word: tone for tone, words in _WORDS.items() for word in words.split()}


def tone_of(state: str | None) -> Tone:
    return _TONES.get(state or "", "plain")
