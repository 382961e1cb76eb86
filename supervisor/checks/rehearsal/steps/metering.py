"""How the real runner counts and prices model calls."""

import os
import signal
from decimal import Decimal
from functools import partial

import psutil

from wakebus.engines.meter import UNRECORDED_CALLS
from wakebus.supervisor.checks.rehearsal.agents.claude import Claude, add_to_record
from wakebus.supervisor.checks.rehearsal.agents.stand_ins import STAND_INS
from wakebus.supervisor.checks.rehearsal.agents.taking_over import take_over_with_skipping_clock
from wakebus.supervisor.checks.rehearsal.trial import (
    ENGINE,
    Background,
    Bus,
    ByCase,
    Seat,
    becomes,
    eventually,
    has,
    raises,
    same,
    step,
    within,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit
from wakebus.supervisor.checks.rehearsal.trial.waiting import Unexpected


@step(bob=ENGINE)
def each_model_call_is_recorded_at_its_price_as_it_ends(bus: Bus, bob: Seat) -> None:
    request = bob.send()
    agent, spending = Claude(bob), bus.operator.spending
    usage = {"input_tokens": 1, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 1000}
    same(agent.call_model("priced-model", 10, **usage), True)
    same(spending.of_request(request), (1101, 10, Decimal("0.004321")))
    for model in ("model-with-no-price", "plain-model", "claude-sonnet-4-5[1m]"):
        agent.call_model(model, 1000, **dict.fromkeys(usage, 1000))
    costs = {it.model: (it.usd, it.price_known) for it in spending.by_seat() if it.seat == bob}
    same(costs["model-with-no-price"], (Decimal("0.11025"), False))
    same(costs["plain-model"], (Decimal("0.006"), True))
    same(costs["claude-sonnet-4-5[1m]"][1], True)
    within(float(costs["claude-sonnet-4-5[1m]"][0]), 0.005, 0.05)

    agent.mcp.call("reply", id=request, body="done")
    # Its totals repeat those calls, and add a side request.
    totals = {"priced-model": {"inputTokens": 3001, "outputTokens": 3015}}
    agent.end_session(model_usage_since_last_result=totals)
    same(spending.of_request(request)[:2], (10101, 3015))


@step(bob=ENGINE)
def a_subagent_s_calls_are_metered_too(bus: Bus, bob: Seat) -> None:
    request = bob.send()
    agent = Claude(bob)
    records = bus.folder / f"record-{bob}" / "subagents"
    for output in (3, 7):  # A later sight of the same message has more of it.
        add_to_record(records / "agent-helper.jsonl", output)
        agent.run_hook("SubagentStop", agent_id="helper", transcript_path=f"{records.parent}.jsonl")
        same(bus.operator.spending.of_request(request).output_tokens, output)

    # A call that is cut off counts as far as it is known.
    cut_off = {"model": "priced-model", "usage": {"input_tokens": 5}, "content": []}
    for call in ("tried again", "last"):
        started = {"type": "message_start", "message": cut_off | {"id": call}}
        agent.emit(type="stream_event", event=started)
    agent.emit(type="assistant", agent_id="other", message=cut_off | {"id": "a subagent's"})
    agent.answer(request)
    same(bus.operator.spending.of_request(request)[:2], (15, 7))


_FULL_DISK = """
    CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
    CREATE TRIGGER full_disk BEFORE INSERT ON wakebus.model_call
    FOR EACH ROW WHEN (NEW.seat = '{seat}') EXECUTE FUNCTION full_disk()"""
_FULL_DISK_ENDS = """
    CREATE OR REPLACE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN RETURN NEW; END'"""


@step(bob=ENGINE)
def a_call_that_cannot_be_recorded_pauses_the_engine_and_is_counted_later(
    bus: Bus, bob: Seat
) -> None:
    bob.send()
    agent = Claude(bob)
    bus.sql(_FULL_DISK.format(seat=bob))
    calling = Background(partial(agent.call_model, output=5))
    eventually((bus.home.seat_folder(bob) / UNRECORDED_CALLS).exists, "the call to be kept")
    with raises(Unexpected):
        calling.result(0.25)
    os.kill(eventually(lambda: bob.teammate().pid, "the runner's pid"), signal.SIGKILL)
    await_exit(agent.puppet.process)
    bus.sql(_FULL_DISK_ENDS)
    Claude(bob).call_model(output=1)
    same([it.output_tokens for it in bus.operator.spending.by_seat() if it.seat == bob], [6])
    same((bus.home.seat_folder(bob) / UNRECORDED_CALLS).exists(), False)


@step(bob=ENGINE)
def a_turn_ends_after_a_minute_without_the_database(bus: Bus, bob: Seat) -> None:
    bob.send()
    _, forked, runner = take_over_with_skipping_clock(bob, CW_DATABASE_URL="host=/nowhere")
    agent = Claude(bob)
    calling = Background(partial(agent.call_model, output=5))
    eventually((bus.home.seat_folder(bob) / UNRECORDED_CALLS).exists, "the call to be kept")
    runner.send_signal(signal.SIGUSR1)
    same(calling.result(), False)
    agent.await_interruption()
    same(Background(runner.wait).result(), os.EX_TEMPFAIL)
    has(agent.transcript(bus.home), "budget could not be checked")
    forked.resume()


_PAUSED = ByCase(claude=["--bare"], codex=[], opencode=[], reasonix=[])


@step(each=_PAUSED, bob={"engine": "CASE", "dir": "SEAT", "args": _PAUSED})
def an_engine_is_paused_for_a_call_and_its_subagents_count(bus: Bus, bob: Seat, case: str) -> None:
    def is_paused() -> bool:
        return psutil.Process(agent.puppet.pid).status() == psutil.STATUS_STOPPED

    request = bob.send()
    agent = STAND_INS[case](bob)
    agent.mcp.call("inbox")
    with bus.undone():
        bus.sql("SELECT FROM wakebus.seat WHERE name = %s FOR UPDATE", bob)
        agent.use_tokens(1, 0, 1)
        agent.say("That was one call")
        bus.await_blocking("the runner to record the call")
        becomes(is_paused, True)
    becomes(is_paused, False)
    agent.use_subagent_tokens(5)
    becomes(lambda: bus.operator.spending.of_request(request).output_tokens, 6)
    same(agent.may_run("make"), False)  # It is answered, so the subagent's end was not the turn's.
