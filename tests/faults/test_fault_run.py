"""A short fault run, and proof that its checker can fail."""

import copy

import pytest

from tests.faults.checker import History, violations
from tests.faults.faults import FAULTS
from tests.faults.run import FaultRun


@pytest.mark.timeout(400)
def test_the_guarantees_hold_under_faults(short_tmp):
    run = FaultRun(short_tmp, seed=1)
    history = run.run(faults=30, requests=1000)
    assert violations(history) == []
    assert run.struck.keys() == FAULTS.keys()
    assert sum(mail["outcome"] == "answered" for mail in history.mail.values()) > 500
    assert any(history.entries("completed"))
    assert any(mail["body"].startswith("Work is deferred") for mail in history.mail.values())


def mail(kind, sender, recipient, reply_to=None, outcome=None):
    return {
        **{"kind": kind, "sender": sender, "recipient": recipient, "reply_to": reply_to},
        **{"body": kind, "outcome": outcome, "quiet": kind == "ack", "unread": False},
    }


SOUND = History(
    journal=[
        {"sent": 1, "body": "request"},
        {"seat": "bob", "session": 1, "began": 1, "ended": 2, "read": [1]},
        {"seat": "bob", "session": 2, "began": 5, "ended": 6, "sent": 4, "body": "answer"},
        *({"enqueued": 7}, {"handled": 7}, {"handled": 7}, {"completed": [7]}),
    ],
    mail={
        1: mail("request", "operator", "bob", outcome="answered"),
        2: mail("ack", "wakebus", "operator", 1),
        3: mail("reminder", "wakebus", "bob", 1),
        4: mail("answer", "bob", "operator", 1),
    },
    sessions=[
        {"id": 1, "seat": "bob", "started_at": 0, "ended_at": 3},
        {"id": 2, "seat": "bob", "started_at": 4, "ended_at": None},
    ],
    agents={"bob"},
    jobs_left=set(),
    model_calls={"bob": [1, 1.1, 1.2, 6]},
    budget=(2, 1),
)

BREAKAGES = {
    "accepted mail 1 is lost": lambda h: h.mail[1].update(body="garbled"),
    "accepted mail 4 is lost": lambda h: h.mail.pop(4),
    "'request' was doubled": lambda h: h.mail.update({5: h.mail[1]}),
    "request 1 never ended": lambda h: h.mail[1].update(outcome=None),
    "request 1 failed and its sender was not told": lambda h: h.mail[1].update(outcome="failed"),
    "request 1 has 0 acks": lambda h: h.mail.pop(2),
    "request 1 has 2 acks": lambda h: h.mail.update({5: h.mail[2]}),
    "request 1 has more than one reminder": lambda h: h.mail.update({5: h.mail[3]}),
    "nobody woke for 3": lambda h: h.mail[3].update(unread=True),
    "sessions 1 and 2 held one lease together": lambda h: h.sessions[0].update(ended_at=5),
    "session 1 acted after it was replaced": lambda h: h.journal.append(
        h.journal[1] | {"began": 7}
    ),
    "bob sent 4 as ann": lambda h: h.mail[4].update(sender="ann"),
    "bob read 2, which is not its own": lambda h: h.journal[1].update(read=[2]),
    "bob made 4 model calls in one window, in 1 sessions": lambda h: h.model_calls["bob"].insert(
        3, 1.3
    ),
    "job 8 was never done": lambda h: h.journal.append({"enqueued": 8}),
    "job 7 was never done": lambda h: h.jobs_left.add(7),
    "job 7 was completed twice": lambda h: h.journal.append({"completed": [7]}),
}


@pytest.mark.parametrize("verdict", BREAKAGES)
def test_the_checker_finds_a_broken_history(verdict):
    history = copy.deepcopy(SOUND)
    assert violations(history) == []
    BREAKAGES[verdict](history)
    assert verdict in violations(history)
