from datetime import timedelta

import pytest

from tests.sql.stage import COMMAND
from wakebus import Bus, Refused

WAYS = {
    "progress": lambda bus, request, text: bus.reply(request, text, progress=True),
    "request": lambda bus, request, text: bus.handoff("operator", text),
    "announcement": lambda bus, request, text: bus.announce(text),
    "board": lambda bus, request, text: bus.board.set("key", text),
    "job": lambda bus, request, text: bus.enqueue("queue", text),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("limit", [{"messages": 3}, {"bytes": "3kB"}])
def test_a_seat_is_refused_past_its_limit_until_the_hour_is_over(team, stage, limit, way):
    request = stage.up({"bob": COMMAND}, send_limit=limit).ask("bob")
    for _ in range(3):
        WAYS[way](stage.live["bob"], request, "x" * 1000)
    with pytest.raises(Refused, match="send limit"):
        WAYS[way](stage.live["bob"], request, "x")
    assert ["cw db prune --flood bob" in alert for alert in stage.alerts()] == [True]
    team.sql("UPDATE wakebus.sent_volume SET period = period - interval '1 hour'")
    WAYS[way](stage.live["bob"], request, "x")


def test_the_default_stops_a_flood_early_and_the_flood_can_be_deleted(team, stage):
    request = stage.up({"bob": COMMAND, "ann": COMMAND}).ask("bob")
    bob = stage.live["bob"]
    bob.announce("noise"), bob.handoff("ann", "noise")
    with pytest.raises(Refused, match="10000 messages or 50 MB an hour"):
        for _ in range(64):
            bob.reply(request, "x" * 800_000, progress=True)
    assert bob.reply(request, "I was in a loop").kind == "answer"

    assert stage.call("drop_flood", "bob", timedelta(hours=1)) == [(65,)]
    kept = team.sql("SELECT body FROM wakebus.agent_org_handoff WHERE sender = 'bob'")
    assert (kept, stage.listen()) == ([("I was in a loop",)], [])


def test_a_seats_open_transaction_does_not_hold_up_its_other_sends(team, stage):
    stage.up({"bob": COMMAND}).ask("bob")
    bob = stage.live["bob"]
    bob.announce("first")
    with Bus.connect(team.url, token=bob.caller.credential) as other, bob.transaction():
        bob.announce("second")
        other.announce("third")
    assert team.sql("SELECT sum(messages) FROM wakebus.sent_volume") == [(3,)]
