"""A promise ends in its key or in KEY.error, and either wakes the watchers."""

import pytest

from tests.harness.team import Team


@pytest.fixture
def producer(team):
    """A session that has answered its request, and then promised `result`."""
    team.up(
        {
            "producer": team.puppet(),
            "consumer": team.puppet(watch=["result"]),
            "helper": team.puppet(),
        }
    )
    team.bus.control.pause("consumer")
    team.bus.board.set("result", "from an earlier run")
    team.sql("UPDATE wakebus.agent_org_handoff SET unread = false")
    team.bus.control.resume("consumer")
    sent = team.bus.handoff("producer", "start")
    session = team.booted("producer")
    session.bus.reply(sent.id, "started")
    team.cw("board", "promise", "result", env=session.env)
    return session


@pytest.mark.parametrize(("ending", "reason"), [("kill", "signal 9"), ("exit", "session ended")])
def test_a_producer_that_ends_without_writing_wakes_its_consumer_with_the_error(
    team, producer, ending, reason
):
    getattr(producer, ending)()
    consumer = team.booted("consumer")
    [mail] = consumer.bus.inbox()
    assert reason in mail.body
    assert reason in consumer.bus.board.get("result.error").value
    assert consumer.bus.board.get("result").value == "from an earlier run"

    team.bus.board.set("result", "at last")
    assert consumer.bus.board.get("result").error is None


def test_a_kept_promise_leaves_no_error(team, producer):
    producer.bus.board.set("result", "new")
    producer.exit(1)
    team.settle()
    assert team.bus.board.get("result").error is None


def test_a_seat_that_exits_while_waiting_keeps_its_promise_open(team, producer):
    task = producer.bus.handoff("helper", "do it")
    producer.exit()
    team.settle()
    assert team.bus.board.get("result")[-2:] == (None, ["producer"])
    assert team.state("consumer") == "waiting"

    team.booted("helper").bus.reply(task.id, "did it")
    second = team.booted("producer")
    second.bus.inbox()
    second.exit()
    assert "did not write it" in team.booted("consumer").bus.inbox()[0].body


@pytest.mark.parametrize("ending", ["writes", "only answers", "crashes", "is cancelled"])
def test_a_request_can_name_the_key_that_it_is_to_produce(team, ending):
    team.up({"bob": team.puppet(), "consumer": team.puppet(watch=["result"])})
    sent = team.json("handoff", "bob", "measure it", "--produces", "result")
    bob = team.booted("bob")
    assert "produce the key result" in bob.bus.inbox()[-1].body
    if ending == "is cancelled":
        team.bus.cancel(sent["id"])
    elif ending != "crashes":
        assert "yet to write" in bob.bus.reply(sent["id"], "done").note
    if ending == "writes":
        bob.bus.board.set("result", "42")
    bob.exit(int(ending == "crashes"))
    entry = team.booted("consumer").bus.board.get("result")
    assert (entry.value, entry.error is None) == (
        ("42", True) if ending == "writes" else (None, False)
    )


@pytest.mark.parametrize("sleeps", [False, True])
def test_a_lost_host_breaks_its_promises_unless_it_is_a_sleeping_laptop(team, sleeps):
    team.up({"consumer": team.puppet(watch=["result"])}, host="here")
    with Team(team.folder / "far", team.url, host="far", sleeps=sleeps) as far:
        far.up(["producer"])
        team.bus.handoff("producer", "measure it", produces="result")
        far.booted("producer")
        far.kill_listener()
        team.sql(
            "UPDATE wakebus.host SET heartbeat_at = now() - interval '5 minutes' WHERE name = 'far'"
        )
        team.sql("SELECT wakebus.heartbeat(name, run, '{}') FROM wakebus.host WHERE name = 'here'")
        if sleeps:
            assert team.bus.board.get("result").error is None
        else:
            assert "host far is lost" in team.booted("consumer").bus.inbox()[0].body
