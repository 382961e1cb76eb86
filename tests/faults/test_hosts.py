"""Several hosts on one database, each with its own home and name."""

import os
import signal
import subprocess
from urllib.parse import quote

import pytest

from tests.harness.cluster import crash
from tests.harness.programs import require_program
from tests.harness.team import BIN, Team, eventually
from wakebus import Refused
from wakebus.db.embedded import EmbeddedPostgres, not_root
from wakebus.home.paths import Home


@pytest.fixture
def hosts(cluster, short_tmp):
    with (
        cluster.database() as url,
        Team(short_tmp / "a", url, host="a") as first,
        Team(short_tmp / "b", url, host="b") as second,
    ):
        yield first, second


def test_a_seat_boots_on_the_host_that_declares_it(hosts):
    a, b = hosts
    a.up({"lead": a.puppet(), "ceo": {"human": True}})
    b.up({"worker": b.puppet(), "ceo": {"human": True}})
    b.cw("handoff", "lead", "get it done", "--as", "ceo")
    lead = a.booted("lead")
    lead.bus.inbox()
    task = lead.bus.handoff("worker", "do it")
    lead.exit()
    b.booted("worker").bus.reply(task.id, "did it")
    assert a.booted("lead").bus.inbox()[-1].body == "did it"


def test_a_second_host_is_refused_a_seat_until_it_is_moved_and_the_old_session_is_fenced(hosts):
    a, b = hosts
    a.up(["bob"])
    sent = a.bus.handoff("bob", "please")
    old = a.booted("bob")
    old.bus.inbox()
    a.settle()
    b.write(["bob"])
    assert "cw move bob b" in b.cw("up", status=1).stderr

    os.kill(a.listener.pid, signal.SIGSTOP)  # the old host may be beyond reach
    b.cw("move", "bob", "b")
    with pytest.raises(Refused, match="no longer holds"):
        old.bus.reply(sent.id, "from the old session")
    b.up()
    new = b.booted("bob")
    assert [mail.id for mail in new.bus.inbox()] == [sent.id]

    os.kill(a.listener.pid, signal.SIGCONT)
    old.wait_until_ended()
    assert new.bus.reply(sent.id, "from the new one").kind == "answer"
    assert "failed" not in b.events(sent.id)
    assert "lives on the host b" in a.cw("up", status=1).stderr


def test_stop_works_from_another_host(hosts):
    a, b = hosts
    a.up(["bob"])
    b.up([])
    b.bus.handoff("bob", "please")
    bob = a.booted("bob")
    b.cw("stop", "bob")
    assert not bob.process.is_alive()


def test_two_machines_cannot_listen_under_one_name(hosts):
    a, b = hosts
    a.up(["ann"])
    b.write(["bob"], host="a")
    assert "`host:`" in b.cw("up", status=1).stderr
    assert a.state("ann") == "asleep"


@pytest.mark.parametrize("skew", ["+2d", "-2d"])
def test_a_hosts_clock_may_be_days_off(team, skew):
    team.write(["bob"], remind_after="1h")
    skewed = [require_program("faketime"), "--exclude-monotonic", "-f", skew]
    team.start(*skewed, BIN / "cw", "listen")
    eventually(team.bus.listeners)
    patient = team.bus.handoff("bob", "no hurry", deadline=3600)
    hurried = team.bus.handoff("bob", "hurry", remind_after=0.2)
    team.booted("bob")
    team.reply(hurried.id, "reminder")
    assert {"reminded", "failed"}.isdisjoint(team.events(patient.id))


def test_senders_hear_that_a_laptop_is_away_and_work_goes_on_when_it_wakes(hosts):
    laptop, desk = hosts
    laptop.up(["bob"], sleeps=True)
    desk.up([])
    os.kill(laptop.listener.pid, signal.SIGSTOP)
    desk.sql("UPDATE wakebus.host SET heartbeat_at = now() - interval '8 hours' WHERE name = 'a'")
    desk.sql(  # the server has long since dropped its connections
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE backend_start"
        " < (SELECT started_at FROM wakebus.listener_run WHERE host = 'a')"
        " AND application_name LIKE 'wakebus %' AND datname = current_database()"
    )
    assert "The host a is away" in desk.cw("handoff", "bob", "for the morning").stderr
    os.kill(laptop.listener.pid, signal.SIGCONT)
    assert laptop.booted("bob").bus.inbox()[0].body == "for the morning"
    assert desk.bus.handoff("bob", "good morning").note is None


def test_a_listener_follows_a_multi_host_url_to_a_promoted_standby(short_tmp):
    primary, standby = (EmbeddedPostgres(Home(short_tmp / name)) for name in ("one", "two"))
    both = quote(f"{primary.home.sockets},{standby.home.sockets}")
    url = primary.url.replace(quote(str(primary.home.sockets)), both)

    def run(program, *arguments):
        command = [*not_root(short_tmp), primary.binaries / program, *arguments]
        subprocess.run(command, check=True, capture_output=True, env={"PATH": os.defpath})

    try:
        primary.start()
        with Team(short_tmp / "team", url) as team:
            team.up(["ann", "bob"])
            listener = team.listener
            before = team.bus.handoff("ann", "before")
            ann = team.booted("ann")
            team.settle()
            standby.home.create()
            run("pg_basebackup", "-d", primary.url, "-D", standby.data, "-R", "--checkpoint=fast")
            standby.start()
            crash(primary)
            team.cw("handoff", "bob", "no primary", status=4)
            run("pg_ctl", "promote", "-D", standby.data)

            team.cw("handoff", "bob", "after")
            assert team.booted("bob").bus.inbox()[0].body == "after"
            assert ann.bus.reply(before.id, "still my session").kind == "answer"
            assert team.listener == listener
    finally:
        primary.stop()
        standby.stop()


def test_a_second_machine_with_the_same_name_can_neither_stop_the_first_nor_retire_its_seats(hosts):
    a, b = hosts
    a.up(["ann"])
    a.bus.handoff("ann", "please")
    ann = a.booted("ann")
    b.write(["bob"], host="a")
    b.cw("down")
    assert ann.bus.inbox()

    a.cw("down")
    assert "list all of its seats" in b.cw("up", status=1).stderr
    b.up(["ann", "bob"], host="a")
    assert b.booted("ann").bus.inbox()[0].body == "please"


def test_a_moved_seat_frees_its_place_under_the_cap(team):
    team.up(["ann", "bob"], max_sessions=1)
    team.bus.handoff("ann", "please")
    team.booted("ann")
    assert "session cap" in team.reply(team.bus.handoff("bob", "please").id, "ack")
    team.cw("move", "ann", "elsewhere", "--new-host")
    team.booted("bob")
    assert "No listener is running on elsewhere" in team.bus.handoff("ann", "more").note


def test_a_move_to_a_mistyped_host_is_refused_and_changes_nothing(team):
    team.up(["ann"], host="studio")
    assert "The hosts are: studio" in team.cw("move", "ann", "stdio", status=1).stderr
    assert [mate.host for mate in team.bus.team() if mate.name == "ann"] == ["studio"]
