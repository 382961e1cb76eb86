"""What the real runner does during a turn: limits, interruptions and approvals."""

import os
import signal
from typing import Any

from wakebus.base.processes import Process
from wakebus.supervisor.checks.rehearsal.agents.claude import Claude
from wakebus.supervisor.checks.rehearsal.agents.taking_over import take_over_with_skipping_clock
from wakebus.supervisor.checks.rehearsal.trial import (
    ENGINE,
    Background,
    Bus,
    Seat,
    becomes,
    has,
    lacks,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.bus import API_KEY
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


def _in_a_command(seat: Seat, **options: Any) -> tuple[int, Claude, Process]:
    request = seat.send(**options)
    agent = Claude(seat)
    agent.mcp.call("inbox")
    agent.begin_command("sleep 600")
    return request, agent, agent.puppet.start("command")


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


@step(bob=ENGINE)
def a_task_that_is_out_of_budget_leaves_the_turn_to_other_work(bus: Bus, bob: Seat) -> None:
    with bus.operator.transaction():
        limited, other = bob.send(budget="10tokens"), bob.send()
    (agent := Claude(bob)).mcp.call("inbox")
    same(agent.call_model(output=20), False)
    agent.await_interruption()
    has((again := Claude(bob)).prompt, f"request {limited} for now", f"work: request {other}")
    same(again.call_model(output=20), True)
    again.answer(other)
    same((bus.state(limited), bob.final_wakes(), bob.state()), ("open", ["boot"], "deferred"))


@step(bob=ENGINE)
def an_engine_that_stays_after_its_turn_is_ended_with_its_commands(bus: Bus, bob: Seat) -> None:
    request, agent, command = _in_a_command(bob)
    agent.mcp.call("reply", id=request, body="done")
    agent.emit(type="result", subtype="success", is_error=False)
    await_exit(command)
    agent.puppet.await_end()
    same(
        bus.sql("SELECT exit_status, failure FROM wakebus.session WHERE seat = %s", bob),
        [(0, None)],
    )


@step(bob={"max_turn": "1s", **ENGINE})
def a_turn_that_reaches_max_turn_fails_its_requests(bus: Bus, bob: Seat) -> None:
    request = bob.send()
    has(bus.reply(request, "failure"), "max_turn")
    becomes(bob.state, "asleep")
    same(bob.final_wakes(), ["boot"])


@step(bob=ENGINE)
def stop_ends_the_engine_and_its_commands(bus: Bus, bob: Seat) -> None:
    request, agent, command = _in_a_command(bob)
    becomes(bob.conversation, agent.conversation)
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
    denials = [{"tool_name": it, "tool_use_id": it} for it in ("WebFetch", "AskUserQuestion")]
    agent.end_session(permission_denials=denials)
    has(bus.reply(request, "report"), "tools: WebFetch.")
    same(bus.alerts(bob, "approval"), [])


@step(bob={"args": ["--permission-mode", "acceptEdits"], **ENGINE})
def nobody_is_at_the_terminal_and_a_grant_does_not_follow_a_cd(bus: Bus, bob: Seat) -> None:
    bob.send()
    agent = Claude(bob)
    has(str(agent.ask_user()), "deny", "by mail")
    agent.may_run("make clean")
    has(agent.refusal, "end your turn")
    [asked] = bob.pending_approvals()
    bus.operator.approvals.approve(asked.id, always=True)
    same(agent.may_run("make clean"), True)
    agent.run_hook("PostToolBatch", cwd="/elsewhere")
    same(agent.may_run("make clean"), False)
    agent.may_run(f"echo {API_KEY}")
    lacks(bus.alerts(bob, "approval")[-1], API_KEY)


@step(bob={"max_turn": "15m", **ENGINE})
def each_turn_has_its_time_and_may_be_silent_only_in_a_tool_call(bus: Bus, bob: Seat) -> None:
    def skip_11_minutes_in_a_command(agent: Claude) -> None:
        agent.begin_command("make test")
        agent.call_model()
        runner.send_signal(signal.SIGUSR1)

    first = bob.send()
    engine, forked, runner = take_over_with_skipping_clock(bob)
    # Neither of these results ends its turn, which would leave the engine 5 seconds.
    (agent := Claude(bob)).report_with_background_task("local_bash", goes_on=True)
    skip_11_minutes_in_a_command(agent)
    same([agent.call_model(), agent.call_model()], [True, True])
    engine.bus.reply(first, "done")
    cancelled, long = bob.send(), bob.send()
    agent.end_turn()

    agent = Claude(bob)
    engine.read()
    agent.report_with_background_task("local_agent")
    skip_11_minutes_in_a_command(agent)
    same([agent.call_model(), agent.call_model()], [True, True])
    bus.operator.cancel(cancelled)
    agent.await_interruption()
    skip_11_minutes_in_a_command(agent := Claude(bob))
    bob.send()
    agent.await_interruption()
    has(bus.reply(long, "failure"), "15m")

    (agent := Claude(bob)).call_model()
    runner.send_signal(signal.SIGUSR1)
    agent.await_interruption()
    same(Background(runner.wait).result(), os.EX_TEMPFAIL)
    forked.resume()
    has(bob.failures()[0], "silent")


@step(bob=ENGINE)
def a_turn_lasts_while_a_subagent_works_in_the_background(bus: Bus, bob: Seat) -> None:
    request = bob.send()
    agent = Claude(bob)
    agent.report_with_background_task("local_agent")
    same(agent.call_model(output=1), True)
    agent.emit(type="system", subtype="background_tasks_changed", tasks=[])
    agent.answer(request)
