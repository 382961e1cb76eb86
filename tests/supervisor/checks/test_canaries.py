import os
import signal

import pytest

from tests.harness.team import eventually
from tests.supervisor.watched import CANARIES
from wakebus.config.supervisor import Canaries
from wakebus.supervisor.checks import canaries

TRACES = """
    SELECT (SELECT count(*) FROM wakebus.seat WHERE hidden)
        + (SELECT count(*) FROM wakebus.canary_seat) + (SELECT count(*) FROM wakebus.job)
        + (SELECT count(*) FROM wakebus.worker)
        + (SELECT count(*) FROM wakebus.session WHERE starts_with(seat, '_'))
        + (SELECT count(*) FROM wakebus.wake WHERE starts_with(seat, '_')),
        (SELECT count(*) FROM wakebus.agent_org_handoff)"""


def test_each_canary_passes_at_the_session_cap_and_leaves_only_its_latency(watched):
    team = watched.team
    watched.seats["busy"] = team.puppet()
    watched.settings["max_sessions"] = 1
    watched.up()
    team.bus.handoff("busy", "Fill the only place")
    team.booted("busy")
    before = team.sql(TRACES)

    for name in CANARIES:
        [result] = team.json("canary", name)
        assert (result["status"], result["latency_ms"] > 0) == ("ok", True)
    assert team.sql(TRACES) == before
    history = team.sql("SELECT canary FROM wakebus.canary_run WHERE latency_ms > 0 ORDER BY id")
    assert history == [(name,) for name in CANARIES]


def test_each_canary_has_its_setting():
    assert set(canaries.BUILT_IN) == set(Canaries.built_in()) == set(CANARIES)
    settings = Canaries()
    for name, canary in canaries.BUILT_IN.items():
        assert canary.settings(settings) is getattr(settings, name)


def test_a_miss_is_retried_within_the_run(watched):
    team = watched.up().team
    team.sql("CREATE SEQUENCE public.tries")
    watched.sabotage(
        "agent_org_handoff", "BEFORE INSERT", "NEW.kind = 'request' AND nextval('public.tries') = 1"
    )
    assert "ok in" in team.cw("canary", "ack").stdout
    assert team.sql("SELECT last_value FROM public.tries") == [(2,)]


def test_an_answer_that_is_not_the_nonce_fails(watched):
    watched.up().sabotage(
        "agent_org_handoff", "BEFORE INSERT", "NEW.kind = 'answer'", "NEW.body := 'hi'; RETURN NEW"
    )
    assert "at the answer stage" in watched.team.cw("canary", "boot", status=1).stdout


def test_the_seats_of_a_killed_run_are_removed_by_a_later_one(watched):
    team = watched.up().team
    before = team.sql(TRACES)
    os.kill(team.listener.pid, signal.SIGSTOP)
    canary = team.start("cw", "canary", "ack")
    eventually(lambda: team.sql("SELECT 1 FROM wakebus.agent_org_handoff"))
    canary.kill()
    canary.wait()
    os.kill(team.listener.pid, signal.SIGCONT)
    team.sql("UPDATE wakebus.canary_seat SET expires_at = now()")
    team.cw("canary", "ack")
    assert team.sql(TRACES) == before


def test_a_supervisor_that_is_stopped_takes_its_seats_along(watched):
    team = watched.only("ack").up().team
    os.kill(team.listener.pid, signal.SIGSTOP)
    watched.team.cw("silence", "1h")
    monitor = team.start("cw", "monitor")
    eventually(lambda: team.sql("SELECT 1 FROM wakebus.agent_org_handoff"))
    monitor.terminate()
    assert monitor.wait() == 0
    assert team.sql(TRACES) == [(0, 0)]


def test_history_is_bounded(team):
    team.sql("SELECT wakebus.record_canary('ack', 'a', NULL, 1, NULL)")
    team.sql("ALTER TABLE wakebus.canary_run ALTER id RESTART WITH 20000")
    for _ in range(2):
        team.sql("SELECT wakebus.record_canary('ack', 'a', NULL, 1, NULL)")
    assert team.sql("SELECT id FROM wakebus.canary_run ORDER BY id") == [(20000,), (20001,)]


def test_a_real_seat_is_asked_only_when_configured_and_free(watched):
    team = watched.only().team
    watched.seats["builder"] = team.puppet()
    watched.up().cycle(0)
    assert team.wakes("builder") == []

    watched.canaries["seats"] = {"builder": {}}
    watched.apply()
    monitor = team.start("cw", "monitor", "--once")
    builder = team.booted("builder")
    [request] = builder.bus.inbox()
    builder.bus.reply(request.id, f"Sure: {request.body.split()[-1]}")
    assert monitor.wait() == 0
    assert [check.status for check in watched.view().checks if "builder" in check.name] == ["ok"]
    assert team.sql(TRACES) == [(0, 0)]

    assert "builder is at work" in team.cw("canary", "seat", "builder").stdout


def test_a_real_seat_that_does_not_answer_fails_and_is_left_no_request(watched):
    team = watched.only().team
    watched.seats["builder"] = team.puppet()
    watched.canaries["seats"] = {"builder": {"grace": "3s"}}
    assert watched.up().cycle(1) == ["An agent does not answer its canary (seat:builder)"]
    assert team.booted("builder").bus.inbox() == []


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["canary", "ack"], 1, "No host is up"),
        (["canary", "seat"], 2, "cw canary seat SEAT"),
        (["canary", "seat", "nobody"], 1, 'no agent\'s seat named "nobody"'),
        (["monitor", "--all"], 2, "go with --once"),
        (["silence", "soon"], 2, "is not a duration"),
        (["beacon", "send", "a b"], 1, "letters, digits"),
        (["beacon", "check", "--repo", "acme"], 2, "owner/name"),
    ],
)
def test_bad_input_gets_a_clear_error(watched, arguments, status, message):
    watched.write()
    error = watched.team.cw(*arguments, status=status).stderr
    assert message in error
    assert "Traceback" not in error
