"""What the real runner does during a turn: metering, limits, interruptions and approvals."""

import os
import signal
import subprocess
import time
from decimal import Decimal
from functools import partial
from typing import Any

from wakebus.base.processes import Process
from wakebus.engines.meter import UNRECORDED_CALLS
from wakebus.supervisor.checks.rehearsal.agents.claude import Claude, add_to_record
from wakebus.supervisor.checks.rehearsal.trial import (
    ENGINE,
    Background,
    Bus,
    Seat,
    becomes,
    eventually,
    has,
    raises,
    same,
    step,
    within,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import WITH_SKIPPING_CLOCK, await_exit
from wakebus.supervisor.checks.rehearsal.trial.waiting import Unexpected


def _in_a_command(seat: Seat, **options: Any) -> tuple[int, Claude, Process]:
    request = seat.send(**options)
    agent = Claude(seat)
    agent.mcp.call("inbox")
    agent.begin_command("sleep 600")
    return request, agent, agent.puppet.start("command")


@step(bob=ENGINE)
def each_model_call_is_recorded_at_its_price_as_it_ends(bus: Bus, bob: Seat) -> None:
    request = bob.send()
    agent, spending = Claude(bob), bus.operator.spending
    usage = {"input_tokens": 1, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 1000}
    same(agent.call_model("priced-model", 10, **usage), True)
    same(spending.of_request(request), (1101, 10, Decimal("0.004321")))
    agent.call_model("model-with-no-price", output=1000, input_tokens=1000)
    agent.call_model("claude-sonnet-4-5", output=1000, input_tokens=1000)
    costs = {it.model: (it.usd, it.price_known) for it in spending.by_seat() if it.seat == bob}
    same(costs["model-with-no-price"], (Decimal("0.09"), False))
    same(costs["claude-sonnet-4-5"][1], True)
    within(float(costs["claude-sonnet-4-5"][0]), 0.005, 0.05)

    agent.mcp.call("reply", id=request, body="done")
    # Its totals repeat those calls, and add a side request.
    totals = {"priced-model": {"inputTokens": 2001, "outputTokens": 2015}}
    agent.end_session(model_usage_since_last_result=totals)
    same(spending.of_request(request)[:2], (3101, 2015))


@step(each=["seat", "task"], ann={"budget": "100tokens/1h", **ENGINE}, bob=ENGINE)
def a_budget_interrupts_the_turn_and_keeps_its_work(
    bus: Bus, ann: Seat, bob: Seat, case: str
) -> None:
    seat = ann if case == "seat" else bob
    request = seat.send(budget="100tokens" if case == "task" else None)
    agent = Claude(seat)
    agent.mcp.call("inbox")
    same([agent.call_model(output=60) for _ in range(2)], [True, False])
    agent.await_interruption()
    agent.puppet.await_end()
    same((seat.final_wakes(), bus.state(request)), (["boot"], "open"))
    same(bus.operator.spending.of_request(request).output_tokens, 120)

    scope: dict[str, Any] = {"seat": seat} if case == "seat" else {"request": request}
    bus.operator.spending.add("1000tokens", **scope)
    same((again := Claude(seat)).resumed, agent.conversation)
    has(again.mcp.call("inbox"), f"#{request} request")
    same(again.call_model(output=60), True)


@step(bob=ENGINE)
def a_cancel_interrupts_the_turn_and_other_work_goes_on(bus: Bus, bob: Seat) -> None:
    request, agent, command = _in_a_command(bob)
    other = bob.send()
    agent.mcp.call("inbox")
    # It looks once as it begins to listen, which would make up for a bell that never rings.
    listening = "SELECT state FROM pg_stat_activity WHERE application_name = %s"
    becomes(lambda: bus.column(listening, f"wakebus turn of {bob}"), ["idle"])
    agent.call_model()
    bus.operator.cancel(request)
    agent.await_interruption()
    await_exit(command)
    same((again := Claude(bob)).resumed, agent.conversation)
    has(again.prompt, str(request), str(other))
    again.begin_command("sleep 600")
    bus.sql("UPDATE wakebus.agent_org_handoff SET deadline = now() WHERE id = %s", other)
    bus.sql("SELECT wakebus.ring('clock', 'rehearsal', %s)", bob)
    again.await_interruption()
    again.puppet.await_end()
    same((bob.final_wakes(), bus.state(other)), (["boot"], "failed"))


@step(bob={"max_turn": "1s", **ENGINE})
def a_turn_that_reaches_max_turn_fails_its_requests(bus: Bus, bob: Seat) -> None:
    request = bob.send()
    has(bus.reply(request, "failure"), "max_turn")
    becomes(bob.state, "asleep")
    same(bob.final_wakes(), ["boot"])


@step(bob=ENGINE)
def stop_ends_the_engine_and_its_commands(bus: Bus, bob: Seat) -> None:
    request, agent, command = _in_a_command(bob)
    recorded = "SELECT conversation FROM wakebus.seat WHERE name = %s"
    becomes(lambda: bus.column(recorded, bob), [agent.conversation])
    bus.operator.control.stop(bob)
    await_exit(agent.puppet.process, command)
    bus.reply(request, "failure")
    bus.operator.control.resume(bob)
    bob.send()
    same(Claude(bob).resumed, agent.conversation)


@step(bob={"approvals": False, **ENGINE})
def without_approvals_the_sender_hears_what_was_refused(bus: Bus, bob: Seat) -> None:
    request = bob.send()
    agent = Claude(bob)
    same(agent.option("permission-prompt-tool"), None)
    agent.mcp.call("reply", id=request, body="done")
    agent.end_session(permission_denials=[{"tool_name": "WebFetch", "tool_use_id": "a"}])
    has(bus.reply(request, "report"), "WebFetch")
    same(bus.alerts(bob, "approval"), [])


@step(bob=ENGINE)
def a_subagent_s_calls_are_metered_too(bus: Bus, bob: Seat) -> None:
    request = bob.send()
    agent = Claude(bob)
    (records := bus.folder / f"record-{bob}" / "subagents").mkdir(parents=True)
    for output in (3, 7):  # A later sight of the same message has more of it.
        add_to_record(records / "agent-helper.jsonl", output)
        agent.run_hook("SubagentStop", agent_id="helper", transcript_path=f"{records.parent}.jsonl")
        same(bus.operator.spending.of_request(request).output_tokens, output)

    # A call that is cut off counts as far as it is known.
    cut_off = {"id": "two", "model": "priced-model", "usage": {"input_tokens": 5}}
    agent.emit(type="stream_event", event={"type": "message_start", "message": cut_off})
    agent.answer(request)
    same(bus.operator.spending.of_request(request)[:2], (5, 7))


@step(bob=ENGINE)
def nobody_is_at_the_terminal_and_a_grant_does_not_follow_a_cd(bus: Bus, bob: Seat) -> None:
    bob.send()
    agent = Claude(bob)
    has(str(agent.ask_user()), "deny", "by mail")
    agent.may_run("make clean")
    [asked] = bob.pending_approvals()
    bus.operator.approvals.approve(asked.id, always=True)
    same(agent.may_run("make clean"), True)
    agent.run_hook("PostToolBatch", cwd="/elsewhere")
    same(agent.may_run("make clean"), False)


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
def only_silence_outside_a_tool_call_ends_a_turn(bus: Bus, bob: Seat) -> None:
    bob.send()
    # A forked runner's clock cannot be moved, so a second one joins its session.
    engine = Claude(bob).puppet
    runner = subprocess.Popen(
        [*WITH_SKIPPING_CLOCK, "wakebus.engines"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        cwd=engine.folder,
        env=engine.env,
    )
    (agent := Claude(bob)).begin_command("make test")
    agent.call_model()
    runner.send_signal(signal.SIGUSR1)
    agent.puppet.print("")  # wakes the runner, and is no sign of life
    time.sleep(0.1)
    agent.run_command("make test", "212 passed")
    same(agent.call_model(), True)
    runner.send_signal(signal.SIGUSR1)
    agent.await_interruption()
    same(Background(runner.wait).result(), os.EX_TEMPFAIL)
    has(bus.column("SELECT failure FROM wakebus.session WHERE seat = %s", bob)[0], "silent")
