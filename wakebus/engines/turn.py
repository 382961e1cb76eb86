"""One booted turn: passes the engine's events to the meter, the limits and the transcript.

A turn that must end goes through up to three steps:
1. A model call that is under way gets a moment to finish, so that it is counted.
2. The engine's commands are ended, and the engine is interrupted.
3. It gets a moment to exit if its driver wants that, and is then killed.
"""

import select
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wakebus.engines import processes
from wakebus.engines.approvals import Approvals
from wakebus.engines.events import (
    Cause,
    Denied,
    Ended,
    Event,
    PermissionRequest,
    Progress,
    Ready,
    Retrying,
    Started,
    Text,
    ToolCall,
    ToolResult,
    Usage,
)
from wakebus.engines.interface import Engine, Run
from wakebus.engines.limits import Limits
from wakebus.engines.meter import Meter
from wakebus.engines.pausing import Pauser
from wakebus.engines.reports import Reporter
from wakebus.engines.streams import Lines, Readable, parse
from wakebus.engines.transcript import Transcript

TICK_SECONDS = 1.0
ENDING_TICK_SECONDS = 0.02
FLUSH_SECONDS = 0.2
REPORT_AFTER_SECONDS = 1
LAST_CALL_SECONDS = 0.5
INTERRUPTED_EXIT_SECONDS = 3
# Also how long a background command has to finish and make the agent go on.
EXIT_SECONDS = 5
RETRIES_BEFORE_NOTICE = 3


@dataclass(frozen=True)
class Session:
    """What the turns of a booted session share."""

    engine: Engine
    reporter: Reporter
    meter: Meter
    limits: Limits
    transcript: Transcript


class Turn:
    def __init__(self, session: Session, run: Run, prompt: str) -> None:
        self._session, self._run, self._driver, self._prompt = session, run, run.driver, prompt
        self._pauser = Pauser(run.process, run.messages)
        self._errors = Lines(run.process.stderr) if run.process.stderr else None
        self._open_calls: set[str] = set()
        self._ended: Ended | None = None
        self._is_halting = False
        self._interrupt_at: float | None = None
        self._kill_at: float | None = None
        self._reports: list[dict[str, str]] = []
        self._report_at = 0.0
        may_ask = session.engine.launch.approvals
        self.approvals = Approvals(session.reporter, session.transcript, may_ask=may_ask)
        self.last_errors: deque[str] = deque(maxlen=20)
        self.conversation: str | None = None
        self.last_words: str | None = None
        self.model_answered = False

    def run(self) -> Ended:
        try:
            self._follow()
        finally:
            processes.kill(self._run.process)
            self._session.transcript.flush()
        self._is_halting, self._interrupt_at = self._ended is not None, None
        self._handle_all(self._read())
        self._handle_all(self._driver.finish())
        self._send_reports()
        self._session.limits.after_turn()
        return self._ended or Ended(Cause.CRASHED)

    def _follow(self) -> None:
        flushed = time.monotonic()
        while self._run.process.poll() is None:
            if not self._is_halting:
                may_be_silent = bool(self._open_calls) or not self._driver.shows_progress
                self._halt(self._session.limits.check(may_be_silent=may_be_silent))
            has_written = self._run.messages.is_readable()
            # Asked before reading, so that the message which paused it is read.
            was_paused = not has_written and self._pauser.is_paused()
            if has_written and self._driver.needs_pausing:
                self._pauser.start()
            self._handle_all(self._read())
            was_paused |= self._handle_all(self._driver.poll())
            if self._interrupt_at and time.monotonic() >= self._interrupt_at:
                self._interrupt()
            if self._kill_at is not None and time.monotonic() >= self._kill_at:
                return
            if has_written or was_paused:
                self._pauser.resume()
            # Not sooner, since connecting would hold up an engine that is starting.
            is_at_work = self.model_answered or self._open_calls
            if is_at_work or time.monotonic() > self._report_at:
                self._send_reports()
            if time.monotonic() - flushed >= FLUSH_SECONDS:
                self._session.transcript.flush()
                flushed = time.monotonic()
            self._wait()

    def _wait(self) -> None:
        if self._run.messages.has_ended:  # It is exiting.
            self._kill_at = self._kill_at or time.monotonic() + EXIT_SECONDS
            self._pauser.next_look = min(self._pauser.next_look, 0.002)
        tick = TICK_SECONDS if self._session.transcript.is_flushed else FLUSH_SECONDS
        tick = ENDING_TICK_SECONDS if self._ended else tick
        pipes = [pipe for pipe in (self._run.messages, self._errors) if pipe and not pipe.has_ended]
        limits = [] if self._is_halting else [self._session.limits]
        sources: list[Readable] = [*pipes, *limits]
        select.select(sources, [], [], min(tick, self._pauser.next_look))

    def _read(self) -> Iterator[Event]:
        raw = self._session.transcript.raw
        if self._errors and (lines := self._errors.read_all()):
            self.last_errors += lines
            raw("\n".join(lines))
        for line in self._run.messages.read_all():
            message = parse(line)
            if message and self._driver.is_fragment(message):
                yield Progress()
                continue
            raw(line.removeprefix("data: "))
            if message is None:
                yield from self._driver.translate_text(line)
            else:
                yield from self._driver.translate(message)

    def _handle_all(self, events: Iterable[Event]) -> bool:
        """One at a time, so that a driver goes on only after the ruling. True if there were any."""
        had_any = False
        for event in events:
            had_any = True
            self._session.limits.note_activity()
            self._session.transcript.add(event)
            self._handle(event)
        return had_any

    def _handle(self, event: Event) -> None:
        match event:
            case Ready() if not self._ended:
                self._pauser.start()
                self._driver.wake(self._prompt)
            case Started(conversation):
                self._on_start(conversation)
            case Usage():
                self._on_usage(event)
            case Text(text, by_subagent=False) if text.strip():
                self.last_words = text
            case ToolCall(call_id):
                self._open_calls.add(call_id)
            case ToolResult(call_id):
                self._open_calls.discard(call_id)
            case PermissionRequest() if self._is_halting:
                event.answer(False, "")
            case PermissionRequest():
                self.approvals.answer(event)
            case Denied() if not self._is_halting:
                self.approvals.note(event)
            case Retrying(error, attempt):
                self._halt(self._session.limits.after_retry(event), is_between_calls=True)
                if attempt == RETRIES_BEFORE_NOTICE:
                    program = self._session.engine.program
                    notice = f"{program} is retrying after API errors ({error})."
                    self._reports.append({"notice": notice})
            case Ended():
                self._on_end(event)

    def _on_start(self, conversation: str) -> None:
        if conversation != self.conversation:
            # Now, so that a session that is stopped in mid-turn can be resumed.
            self._reports.append({"conversation": conversation})
            self._report_at = time.monotonic() + REPORT_AFTER_SECONDS
        self.conversation = conversation
        if self._ended and not self._is_halting:  # A background command has woken it again.
            self._ended = self._kill_at = None

    def _on_usage(self, usage: Usage) -> None:
        self._pauser.pause()
        self.model_answered = True
        self._session.transcript.add_cost(self._session.meter.add(usage))
        if self._interrupt_at:
            self._interrupt()
        elif not self._is_halting:
            self._halt(self._session.limits.after_call(), is_between_calls=True)

    def _on_end(self, ended: Ended) -> None:
        if not self._is_halting:
            self._ended, self._kill_at = ended, time.monotonic() + EXIT_SECONDS
        elif self._interrupt_at:
            self._interrupt()
        if self._kill_at and time.monotonic() < self._kill_at:
            self._pauser.stop()
            self._run.close()

    def _halt(self, ended: Ended | None, *, is_between_calls: bool = False) -> None:
        if ended is None or self._is_halting:
            return
        if self._ended and ended.cause is not Cause.HALTED:
            return  # The turn is over, and the engine only has to exit.
        self._ended, self._is_halting = ended, True
        is_in_tool = self._open_calls and not self._driver.reports_usage_late
        if is_between_calls or is_in_tool or self.conversation is None:
            self._interrupt()
        else:
            self._interrupt_at = time.monotonic() + LAST_CALL_SECONDS

    def _interrupt(self) -> None:
        self._interrupt_at = None
        self._pauser.pause()
        if self._run.process.poll() is None:
            processes.end_commands(self._run.process)
        grace = INTERRUPTED_EXIT_SECONDS if self._driver.interrupt() else 0
        self._kill_at = time.monotonic() + grace

    def _send_reports(self) -> None:
        """After the engine is resumed, since it need not wait for these."""
        while self._reports:
            self._session.reporter.report(**self._reports.pop(0))
