"""A booted session: one run of the engine per turn, for as long as there is mail to act on."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass, replace

from wakebus.base.errors import Refused
from wakebus.base.processes import SESSION_MARK
from wakebus.base.redaction import hide, secret_forms
from wakebus.engines.events import Cause, Ended
from wakebus.engines.interface import ConversationGone, Engine
from wakebus.engines.limits import Limits
from wakebus.engines.meter import Meter
from wakebus.engines.reports import Reporter
from wakebus.engines.transcript import Transcript
from wakebus.engines.turn import Session, Turn
from wakebus.home.transcript_files import transcript_file

TRY_AGAIN = os.EX_TEMPFAIL


@dataclass(frozen=True)
class Outcome:
    ended: Ended
    conversation: str | None = None
    model_answered: bool = False
    exit_status: int = 0


def run(engine: Engine, wake_text: str, relay: int | None) -> int:
    launch = engine.launch
    reporter = Reporter()
    meter = Meter(reporter, launch.folder)
    number = int(os.environ[SESSION_MARK].rpartition("#")[2])
    transcript = Transcript(transcript_file(launch.folder, number), engine.environment)
    limits = Limits(reporter, meter, launch.max_turn, relay)
    session = Session(engine, reporter, meter, limits, transcript)

    conversation = launch.conversation
    prompt: str | None = wake_text
    while prompt is not None:
        outcome = _take_turn(session, prompt, conversation)
        transcript.prune_older()
        if conversation and _cannot_be_resumed(session, conversation, outcome):
            outcome = _start_afresh(session, prompt, conversation, outcome.ended)
        if (status := _report_ending(session, outcome)) is not None:
            return status
        conversation = outcome.conversation
        if not (prompt := limits.next_prompt):
            prompt = reporter.end_turn()
            limits.restart_clock()
    return 0


def _take_turn(session: Session, prompt: str, conversation: str | None) -> Outcome:
    engine = session.engine
    session.limits.begin_turn()
    try:
        with engine.boot(prompt, conversation) as started:
            session.limits.listen()
            session.transcript.begin_turn(prompt)
            turn = Turn(session, started, prompt)
            ended = turn.run()
    except ConversationGone:
        return Outcome(Ended(Cause.CONVERSATION_GONE, "it no longer exists"))
    except (Refused, OSError) as error:
        session.limits.after_turn()
        return Outcome(Ended(Cause.FAILED, str(error)))

    status = started.process.returncode
    errors = hide("\n".join(turn.last_errors), secret_forms(engine.environment))
    if turn.conversation is None and engine.gone and engine.gone in ended.detail + errors:
        ended = Ended(Cause.CONVERSATION_GONE, "it no longer exists")
    elif ended.cause is Cause.CRASHED and (turn.conversation is None or status == 0):
        when = "in mid-turn" if turn.conversation else "at its start"
        ended = Ended(Cause.FAILED, f"exited with status {status} {when}. {errors[-400:]}")
    elif ended.cause is Cause.CRASHED:
        ended = Ended(Cause.CRASHED, errors[-400:])
    notice = turn.approvals.notice(engine.program)
    if turn.last_words or notice:
        session.reporter.report(last_words=turn.last_words, notice=notice)
    status = status if status >= 0 else 128 - status
    return Outcome(ended, turn.conversation or conversation, turn.model_answered, status)


def _cannot_be_resumed(session: Session, conversation: str, outcome: Outcome) -> bool:
    """An HTTP 400 may pass, so it counts only on the second resume in a row that gets nowhere."""
    rejected = session.engine.launch.folder / "rejected-conversation"
    if outcome.model_answered:
        rejected.unlink(missing_ok=True)
    elif outcome.ended.cause is Cause.BAD_REQUEST:
        with suppress(OSError):
            if rejected.exists() and rejected.read_text() == conversation:
                return True
            rejected.write_text(conversation)
    return outcome.ended.cause in (Cause.CONVERSATION_GONE, Cause.CONVERSATION_TOO_LONG)


def _start_afresh(session: Session, prompt: str, old: str, why: Ended) -> Outcome:
    session.transcript.note(
        f"Conversation {old} cannot be resumed ({why.detail}). Starting a fresh one."
    )
    fresh_prompt = session.reporter.attempt(lambda bus: bus.session.start_afresh())
    outcome = _take_turn(session, fresh_prompt or prompt, None)
    if why.cause is Cause.BAD_REQUEST and not outcome.model_answered:
        # Used-up credit is an HTTP 400 too.
        session.transcript.note("The fresh conversation did no better, so the old one is kept.")
        session.reporter.report(conversation=old)
        return replace(outcome, conversation=old)
    return outcome


def _report_ending(session: Session, outcome: Outcome) -> int | None:
    """The session's exit status, or None if it may take another turn."""
    ended, note = outcome.ended, session.transcript.note
    program = session.engine.program
    reason = f"{program}: {ended.detail}"
    if session.limits.is_terminated:
        note("The session was stopped.")
        return 128 + signal.SIGTERM
    match ended.cause:
        case Cause.DONE:
            note("The turn has ended.")
        case Cause.HALTED:
            note(f"The turn was interrupted. {ended.detail}")
        case Cause.CAP:
            note(f"Its requests fail: {ended.detail}")
            session.reporter.attempt(lambda bus: bus.session.fail_turn(reason))
        case Cause.CRASHED:  # It died at work, which the listener must see as a crash.
            note(f"{program} exited with status {outcome.exit_status} in mid-turn.\n{ended.detail}")
            return outcome.exit_status
        case _:
            when = f"at {ended.retry_at.astimezone():%F %R}" if ended.retry_at else "later"
            note(f"The turn failed, and is tried again {when}: {ended.detail}")
            session.reporter.report(failure=reason, retry_at=ended.retry_at)
            return TRY_AGAIN
    return None
