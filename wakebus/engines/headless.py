"""A booted session: one run of the engine per turn, for as long as there is mail to act on."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from subprocess import PIPE
from threading import Thread

from wakebus.base.redaction import hide, secret_forms
from wakebus.engines.interface import Engine, Turn
from wakebus.engines.processes import running
from wakebus.engines.reports import end_turn, report, report_turn

TRY_AGAIN = os.EX_TEMPFAIL


@dataclass(frozen=True)
class Run:
    turn: Turn
    status: int
    stderr: str


def run(engine: Engine, wake_text: str) -> int:
    conversation = engine.launch.conversation
    prompt: str | None = wake_text
    while prompt is not None:
        ran = _run_once(engine, prompt, conversation)
        turn = ran.turn
        never_began = ran.status != 0 and turn.conversation is None
        if never_began and conversation and engine.gone and engine.gone in ran.stderr:
            print(f"Conversation {conversation} is gone. Starting a fresh one.", flush=True)
            conversation = None
            continue
        if never_began and not turn.failure:
            turn.failure = f"exited with status {ran.status} at its start. {ran.stderr[-400:]}"
        report_turn(engine.program, turn, _denial_notice(engine, turn))
        if turn.failure:
            return TRY_AGAIN
        if ran.status != 0:  # It died at work, which the listener must see as a crash.
            return ran.status if ran.status > 0 else 128 - ran.status
        conversation = turn.conversation or conversation
        prompt = end_turn()
    return 0


def _denial_notice(engine: Engine, turn: Turn) -> str | None:
    """An engine that is refused its tools still exits 0, and may well say that it is done."""
    if not turn.denied:
        return None
    return (
        f"{engine.program} was denied these tools: {', '.join(sorted(turn.denied))}. If the work "
        "needs them, allow them in the seat's args or env in wakebus.yaml, and run `cw up`."
    )


def _run_once(engine: Engine, prompt: str, conversation: str | None) -> Run:
    args, stdin = engine.headless(prompt, conversation)
    turn = Turn()
    last_errors: deque[str] = deque(maxlen=20)
    with running(engine, args, stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        assert process.stdin and process.stdout and process.stderr
        errors = Thread(target=last_errors.extend, args=(_logged(process.stderr),), daemon=True)
        errors.start()
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(stdin)
        for event in engine.events(_logged(process.stdout)):
            engine.read(event, turn)
            if turn.conversation not in (None, conversation):
                # Now, so that a session that is stopped in mid-turn can be resumed.
                conversation = turn.conversation
                report(conversation=conversation)
            if error := engine.retrying(event):
                report(notice=f"{engine.program} is retrying after API errors ({error}).")
        status = process.wait()
        errors.join(timeout=2)  # A child that it left behind may hold the pipe open.
    return Run(turn, status, hide("".join(last_errors.copy()), secret_forms()))


def _logged(lines: Iterable[str]) -> Iterator[str]:
    hidden = secret_forms()
    for line in lines:
        with suppress(OSError):  # A full disk must not cost the turn.
            print(hide(line, hidden), end="", flush=True)
        yield line
