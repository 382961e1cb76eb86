"""Pausing, the emergency brake, and a person who takes a seat."""

import os
import subprocess

from wakebus.base.processes import Process
from wakebus.supervisor.checks.rehearsal.steps.setups import RELOADED
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    NUDGED,
    SESSION,
    Bus,
    Seat,
    has,
    lacks,
    refused,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


@step(bob=NUDGED)
def pause_defers_wakes_and_lets_a_session_go_on(bus: Bus, bob: Seat) -> None:
    first, session = bob.at_work()
    bus.operator.control.pause(bob)
    second = bob.send()
    has(bus.reply(second, "ack"), "paused")
    same(bob.state(), "paused")
    same(session.bus.session.end_turn(), None)
    same(session.bus.reply(first, "done").kind, "answer")
    session.exit()
    same(bob.final_wakes(), ["boot"])
    bus.operator.control.resume(bob)
    same([it.id for it in bob.booted().bus.inbox()], [second])


@step(each=["cw stop", "from another host"])
def stop_ends_every_process_and_token_and_keeps_unread_mail(bus: Bus, bob: Seat, case: str) -> None:
    read, session = bob.at_work()
    session.bus.board.promise(bob)
    refused(bus.operator.control.reset, bob)
    unread = bob.send()
    left = session.start("child"), session.start("daemon")
    script = bus.acting_as(bob)
    if case == "cw stop":
        bus.cw("stop", bob)
        same(session.process.is_alive(), False)
    else:
        bus.operator.control.stop(bob)
    refused(session.bus.inbox)
    refused(script.inbox)
    await_exit(session.process, *left)
    has(bus.reply(read, "failure"), "stopped")
    has(bus.operator.board.get(bob).error, "stopped")
    same((bob.final_wakes(), bus.state(unread)), (["boot"], "open"))
    bus.operator.control.resume(bob)
    same([it.id for it in bob.booted().bus.inbox()], [unread])


@step(bob={"dir": "elsewhere", **NUDGED})
def a_connected_seat_is_nudged_and_never_booted_or_ended(bus: Bus, bob: Seat) -> None:
    connecting = bus.start_cw("connect", bob, "--", *SESSION)
    session = bob.booted()
    same(session.folder, bus.folder)
    lacks(session.env, "GITHUB_TOKEN", "PGPASSWORD", "OWNER_URL")
    refused(bus.operator.caller.call, "connect_seat", bob, "rehearsal", os.getpid(), "", False)
    sent = bob.send()
    for _ in range(3):
        bob.nudged()
        bob.pass_time(2.1)
    bus.reply(sent, "report")
    same((len(bob.alerts()), session.process.is_alive()), (1, True))
    lacks(bob.wakes(), "boot")
    session.bus.show(read := bob.send())
    session.exit(3)
    bus.output_of(connecting, 3)
    has(bus.reply(read, "failure"), "status 3")
    has([it.id for it in bob.booted().bus.inbox()], sent)


@step(ceo=HUMAN)
def only_a_connected_session_can_give_its_seat_back(bus: Bus, bob: Seat, ceo: Seat) -> None:
    refused(bus.connected(ceo).__enter__)
    with bus.connected(bob) as person:
        request = bob.send()
        same(([it.id for it in person.inbox()], bob.final_wakes()), ([request], []))
        person.session.disconnect()
        refused(person.inbox)
        session = bob.booted()
    same(session.read(), ["reminder"])
    refused(session.bus.session.disconnect)


# An agent runs each command in a shell that ends with it.
_AS_AN_AGENT_WOULD = 'sh -c "$1 connect $2; true" && "$1" reply "$3" "as the seat"; true'


@step()
def an_agent_that_runs_connect_becomes_the_seat(bus: Bus, bob: Seat) -> None:
    request, session = bob.at_work()
    session.bus.reply(request, "later", wake_in=3600)
    session.exit()
    (agent := bus.folder / f"{bob}.sh").write_text(_AS_AN_AGENT_WOULD)
    command = "sh", str(agent), str(bus.home.bin / "cw"), bob, str(request)
    subprocess.run(command, cwd=bus.folder, env=bus.env, capture_output=True)
    same(bus.replies(request, "answer"), ["as the seat"])


@step(on=RELOADED)
def stop_all_needs_no_readable_file(bus: Bus, ann: Seat, bob: Seat) -> None:
    sessions = ann.live(), bob.live()
    script, daemon = bus.acting_as(ann), sessions[0].start("daemon")
    (bus.folder / "wakebus.yaml").write_text("seats: [oops")
    bus.cw("stop", "--all")
    same([it.process.is_alive() for it in sessions], [False, False])
    await_exit(daemon)
    refused(script.team)
    bob.send()
    same((bob.final_wakes(), Seat.on(bus, "operator").state()), (["boot"], "human"))
    refused(bus.operator.caller.call, "connect_seat", bob, "rehearsal", os.getpid(), "", False)
    bus.operator.control.resume(None)
    bob.booted()


@step()
def stop_ends_a_connected_shell(bus: Bus, bob: Seat) -> None:
    with bus.connected(bob):
        shell = Process.of(bob.teammate().pid or 0)
        bus.operator.control.stop(bob)
        await_exit(shell)


@step(on=RELOADED)
def stop_ends_this_host_s_sessions_without_the_database(bus: Bus, ann: Seat, bob: Seat) -> None:
    leftover = (earlier := bob.live()).start("daemon")
    earlier.exit()
    (_, first), (_, second) = ann.at_work(), bob.at_work()
    unreachable = bus.env | {"CW_DATABASE_URL": "host=/nowhere"}
    has(bus.cw("stop", ann, env=unreachable, status=4), "could not pause")
    same([it.is_alive() for it in (first.process, second.process, leftover)], [False, True, True])
    bus.cw("stop", "--all", env=unreachable, status=4)
    same(second.process.is_alive(), False)
    await_exit(leftover)
