"""Each row of the wake table, for a stopped seat and for a live one."""

import pytest

from tests.harness.team import eventually

NUDGE = ["sh", "-c", 'cat >> "nudges-$CW_SEAT"; echo >> "nudges-$CW_SEAT"']


def nudges(team, seat):
    path = team.project / f"nudges-{seat}"
    return path.read_text().split("\n")[:-1] if path.exists() else []


def live(team, seat):
    """A session that has read its mail and answered it."""
    sent = team.bus.handoff(seat, "start")
    session = team.booted(seat)
    session.bus.reply(sent.id, "started")
    return session


@pytest.fixture
def pair(team):
    team.up({name: team.puppet(nudge=NUDGE) for name in ("ann", "bob")})
    return team


@pytest.mark.parametrize("kind", ["request", "decision"])
def test_a_request_boots_its_recipient_alone_and_the_wake_has_no_body(pair, kind):
    sent = pair.bus.handoff("bob", "secret plans", kind=kind)
    bob = pair.booted("bob")
    assert f"{kind} {sent.id} from operator" in bob.wake
    assert "secret" not in bob.wake
    assert pair.events(sent.id) == ["sent", "acked", "booted"]
    assert pair.wakes("ann") == []


@pytest.mark.parametrize("kind", ["request", "decision", "report"])
def test_a_humans_mail_nudges_a_live_seat(pair, kind):
    live(pair, "bob")
    sent = pair.bus.handoff("bob", "more", kind=kind)
    [nudge] = eventually(lambda: nudges(pair, "bob"))
    assert f"{kind} {sent.id} from operator" in nudge
    assert pair.wakes("bob") == ["boot", "nudge"]


def test_a_humans_report_leaves_a_stopped_seat_asleep(pair):
    pair.bus.handoff("bob", "for your information", kind="report")
    pair.settle()
    assert pair.wakes("bob") == []
    pair.bus.handoff("bob", "now act")
    assert [mail.kind for mail in pair.booted("bob").bus.inbox()] == ["report", "request"]


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize("ending", ["answer", "failure"])
def test_the_end_of_its_own_request_wakes_the_asker(pair, ending, is_live):
    ann = live(pair, "ann")
    sent = ann.bus.handoff("bob", "please")
    if not is_live:
        ann.exit()
    bob = pair.booted("bob")
    bob.bus.inbox()
    if ending == "answer":
        bob.bus.reply(sent.id, "done")
    else:
        bob.exit(1)
    wake = eventually(lambda: nudges(pair, "ann"))[0] if is_live else pair.booted("ann").wake
    assert ending in wake


@pytest.mark.parametrize("is_live", [False, True])
def test_reports_announcements_acks_progress_and_thanks_only_reach_the_inbox(pair, is_live):
    ann = live(pair, "ann")
    asked = ann.bus.handoff("bob", "please", remind_after=0.05)
    report = ann.bus.handoff("bob", "by the way", kind="report")
    if not is_live:
        ann.exit()
    bob = pair.booted("bob")
    bob.bus.handoff("ann", "news", kind="report")
    bob.bus.announce("news for all")
    bob.bus.reply(asked.id, "halfway", progress=True)
    bob.bus.reply(report.id, "thanks")
    pair.reply(asked.id, "reminder")
    pair.settle()

    assert pair.wakes("ann") == ["boot"]
    unread = pair.sql(
        "SELECT kind FROM wakebus.agent_org_handoff WHERE recipient = 'ann' AND unread"
    )
    assert sorted(kind for (kind,) in unread) == [
        *("ack", "announcement", "progress", "reminder", "report", "report")
    ]


def test_a_reminder_nudges_a_live_seat(pair):
    sent = pair.bus.handoff("bob", "please", remind_after=0.3)
    bob = pair.booted("bob")
    pair.reply(sent.id, "reminder")
    bob.bus.show(sent.id)
    assert "reminder" in eventually(lambda: nudges(pair, "bob"))[0]


def test_an_announcement_to_fifty_seats_boots_none(team):
    team.up([f"seat{number}" for number in range(50)])
    team.cw("announce", "main is frozen")
    team.settle()
    assert team.sql("SELECT count(*) FROM wakebus.session") == [(0,)]
    team.bus.handoff("seat49", "wake up")
    assert team.booted("seat49").bus.inbox()[0].body == "main is frozen"


def test_mail_during_an_outstanding_wake_joins_it(pair):
    bob = live(pair, "bob")
    for number in range(20):
        pair.bus.handoff("bob", f"task {number}")
    pair.settle()
    assert pair.wakes("bob") == ["boot", "nudge"]
    assert len(bob.bus.inbox()) == 20
    pair.settle()
    assert pair.wakes("bob") == ["boot", "nudge"]


def test_joined_mail_that_a_partial_read_misses_is_nudged_for(pair):
    bob = live(pair, "bob")
    first = pair.bus.handoff("bob", "one")
    pair.settle()
    second = pair.bus.handoff("bob", "two")
    pair.settle()
    bob.bus.reply(first.id, "only this one")
    eventually(lambda: len(nudges(pair, "bob")) == 2)
    assert any(f"request {second.id} " in nudge for nudge in nudges(pair, "bob"))


def test_a_booted_session_that_ignores_its_nudges_is_replaced(team):
    team.up({"bob": team.puppet(nudge=NUDGE)}, nudge_again="100ms")
    sent = team.bus.handoff("bob", "please")
    team.booted("bob").wait_until_ended()
    team.booted("bob")
    assert team.wakes("bob")[:4] == ["boot", "nudge", "nudge", "boot"]
    assert team.bus.show(sent.id)[0].state == "open"


def test_a_plain_insert_wakes_the_seat(pair):
    pair.sql(
        "INSERT INTO wakebus.agent_org_handoff (sender, recipient, kind, body)"
        " VALUES ('operator', 'bob', 'request', 'from SQL')"
    )
    [mail] = pair.booted("bob").bus.inbox()
    assert mail.body == "from SQL"
    assert pair.replies(mail.id, "ack") == ["Received, acting."]


def test_each_decision_for_a_human_runs_the_notify_command(team):
    team.up({"ceo": {"human": True, "notify": NUDGE}})
    team.bus.handoff("ceo", "no need to page", kind="report")
    for count in (1, 2):
        sent = team.bus.handoff("ceo", "Ship it?", kind="decision")
        eventually(lambda sent=sent: f"decision {sent.id} " in "".join(nudges(team, "ceo")))
        assert team.wakes("ceo") == ["notify"] * count
    team.cw("reply", sent.id, "Yes", "--as", "ceo")
    assert team.bus.wait(sent.id, 10).body == "Yes"


def test_a_notify_command_that_fails_is_tried_again(team):
    fail_once = "test -e tried && touch paged; status=$?; touch tried; exit $status"
    team.up({"ceo": {"human": True, "notify": ["sh", "-c", fail_once]}})
    team.bus.handoff("ceo", "Ship it?", kind="decision")
    eventually((team.project / "paged").exists)
    assert team.wakes("ceo") == ["notify", "notify"]
