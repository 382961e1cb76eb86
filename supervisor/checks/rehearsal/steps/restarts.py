"""The listener's own life: restarts, lost connections, and going down and up."""

import os
import signal
import subprocess

import wakebus
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.supervisor.checks.rehearsal.steps.setups import RESTARTED
from wakebus.supervisor.checks.rehearsal.trial import (
    NUDGED,
    Bus,
    Seat,
    becomes,
    eventually,
    has,
    same,
    step,
    within,
)
from wakebus.supervisor.checks.rehearsal.trial.puppets import await_exit


@step(on=RESTARTED, busy=NUDGED, limited={"wake_limit": "1/1h"})
def a_new_listener_takes_over_from_one_that_was_killed(
    bus: Bus, busy: Seat, dead: Seat, asleep: Seat, timed: Seat, limited: Seat, left: Seat
) -> None:
    _, adopted = busy.at_work()
    busy.send()
    busy.nudged()
    interrupted, killed = dead.at_work()
    left_behind = killed.start("daemon")
    later, timing = timed.at_work()
    timing.bus.reply(later, "later", wake_in=3600)
    timing.exit()
    limited.live().exit()
    saved, conflicting, removed, new = (
        bus.folder / "board" / key for key in (busy, dead, timed, asleep)
    )
    for path in (saved, conflicting, removed):
        bus.operator.board.set(path.name, "first")
        eventually(path.exists, "a key's file")

    with bus.connected(left) as person:
        person.show(left.send())
        bus.end_listener()
    killed.kill()
    becomes(bus.operator.listeners, [])
    waiting = bus.operator.handoff(asleep, "sent meanwhile")
    has(waiting.note, "listener")
    bus.sql("UPDATE wakebus.agent_org_handoff SET wake_at = now() WHERE id = %s", later)
    for path in (saved, conflicting, new):
        path.write_text("from the editor")
    removed.unlink()
    bus.operator.board.set(dead, "from the bus")
    bus.up()

    same([it.id for it in asleep.booted().bus.inbox()], [waiting.id])
    same([(it.id, it.again) for it in dead.booted().bus.inbox()], [(interrupted, True)])
    await_exit(left_behind)
    same(timed.booted().read(), ["timer"])
    has(bus.reply(limited.send(), "ack"), "1/1h")
    same(left.booted().read(), ["reminder"])  # A person's exit is no interruption.
    eventually(removed.exists, "a deleted file to come back")
    keys = busy, dead, f"{dead}.conflict", asleep
    values = ["from the editor", "from the bus", "from the editor", "from the editor"]
    becomes(lambda: [bus.operator.board.get(key).value for key in keys], values)
    busy.nudged()  # again, since the old listener may not have delivered it
    same(busy.wakes(), ["boot", "nudge", "nudge"])
    adopted.exit()
    busy.booted()


@step(on=RESTARTED)
def a_listener_that_is_stopped_leaves_its_sessions_running(
    bus: Bus, busy: Seat, gone: Seat, slow: Seat, stopped: Seat, revoked: Seat
) -> None:
    reminded, adopted = busy.at_work()
    busy.pass_time(6)
    unanswered, exited = gone.at_work()
    due, _ = slow.at_work()
    leftover = (earlier := stopped.live()).start("daemon")
    earlier.exit()
    failed, runaway = stopped.at_work()
    from_afar = revoked.live()
    daemon = runaway.start("daemon")
    bus.end_listener(signal.SIGTERM)
    bus.cw("stop", stopped)
    await_exit(runaway.process, daemon, leftover)
    same(bus.state(failed), "failed")
    bus.operator.control.stop(revoked)
    exited.kill()
    stranger = subprocess.Popen(["sleep", "600"], start_new_session=True)  # with the same pid
    bus.sql("UPDATE wakebus.session SET pid = %s WHERE seat = %s", stranger.pid, gone)
    soon = "UPDATE wakebus.agent_org_handoff SET remind_at = now() + '2 seconds' WHERE id = %s"
    bus.sql(soon, due)
    bus.up()

    await_exit(from_afar.process)
    # Its exit status is unknown, and counts as 0.
    same([(it.kind, it.reply_to) for it in gone.booted().bus.inbox()], [("reminder", unanswered)])
    bus.reply(due, "reminder")
    same(stranger.poll(), None)
    has(bus.cw("listen", status=1), "already")
    busy.pass_time(6)
    same((adopted.read(), len(bus.replies(reminded, "ack"))), (["reminder"], 1))
    same((adopted.bus.reply(reminded, "still here").kind, busy.wakes()), ("answer", ["boot"]))


@step(on=RESTARTED, each=["doorbell", "listener", "mirror"])
def the_listener_reconnects_by_itself(bus: Bus, bob: Seat, case: str) -> None:
    listener = bus.listener
    cut = (
        "SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity"
        " WHERE application_name = %s AND datname = current_database()"
    )
    becomes(lambda: bus.column(cut, f"wakebus {case}"), [True])
    bus.operator.board.set(bob, "new")
    eventually((bus.folder / "board" / bob).exists, "a key's file")
    bob.live()
    same(bus.listener, listener)


@step(on=RESTARTED)
def one_seat_s_error_blocks_no_other(bus: Bus, ann: Seat, bob: Seat) -> None:
    table = "ALTER TABLE wakebus.agent_org_handoff"
    bus.sql(f"{table} ADD CONSTRAINT jam CHECK (body <> 'jammed' OR NOT seen)")
    with bus.operator.transaction():
        ann.send("jammed")
        bob.send()
    bob.booted()
    bus.sql(f"{table} DROP CONSTRAINT jam")
    ann.booted()


@step(on=RESTARTED)
def down_ends_sessions_and_their_work_goes_on_at_up(bus: Bus, ann: Seat, bob: Seat) -> None:
    request, session = bob.at_work()
    leftover = (earlier := ann.live()).start("daemon")
    earlier.exit()
    processes = bus.listener, session.process, session.start("daemon"), leftover
    with bus.connected(ann) as person:
        bus.cw("down")
        same(([it.is_alive() for it in processes], person.inbox()), ([False] * 4, []))
        bus.up()
    same([(it.id, it.again) for it in bob.booted().bus.inbox()], [(request, True)])


@step(on=RESTARTED)
def a_drain_lets_sessions_finish_and_boots_no_more(
    bus: Bus, ann: Seat, bob: Seat, idle: Seat
) -> None:
    request, session = bob.at_work()
    interrupted = bus.start_cw("down", "--drain")
    becomes(lambda: bus.column("SELECT down FROM wakebus.host"), [True])
    interrupted.terminate()  # A shell's background job ignores SIGINT.
    bus.output_of(interrupted, 130)

    (between_turns := idle.live()).bus.session.end_turn()
    draining = bus.start_cw("down", "--drain")
    becomes(lambda: bus.column("SELECT down FROM wakebus.host"), [True])
    between_turns.await_end()
    deferred = ann.send()
    same((ann.final_wakes(), session.bus.reply(request, "done").kind), ([], "answer"))
    session.leave()
    bus.output_of(draining)
    same((ann.wakes(), bus.state(deferred)), ([], "open"))


@step(last=True)
def the_listener_starts_a_crashed_postgres_again(bus: Bus, bob: Seat) -> None:
    request, session = bob.at_work()
    postgres = EmbeddedPostgres(bus.home)

    def count_alerts() -> int | None:
        try:
            return len(bus.alerts(str(postgres.log)))
        except wakebus.Unreachable:
            return None

    for crashes in (1, 2):
        bus.sql("CHECKPOINT")  # so that there is little to recover
        server = eventually(postgres.process, "the embedded Postgres")
        os.kill(server.pid, signal.SIGQUIT)
        await_exit(server)
        within(eventually(count_alerts, "Postgres to be back, and an alert about it"), 1, crashes)
    same(session.bus.reply(request, "still here").kind, "answer")
    session.exit()
    bob.live()
