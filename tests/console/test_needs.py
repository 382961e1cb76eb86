"""The list of what needs a person, as the database gives it."""

import pytest

from wakebus import Refused
from wakebus.client.needs import dismiss, read_needs
from wakebus.db import schema


def listed(stage, bus=None, most=None):
    bus = bus or stage.operator
    return read_needs(bus, bus.spending.budgets(), most)[0]


def delegate_and_crash(stage):
    stage.ask("lead")
    sent = stage.live["lead"].handoff("tester", "run the tests")
    stage.listen()
    stage.live["tester"].inbox()
    stage.exit("tester", 3)
    return sent.id


def test_a_delegated_request_that_crashed_is_one_item_until_it_is_dismissed(stage):
    failed = delegate_and_crash(stage)
    stage.operator.reply(stage.live["lead"].handoff("operator", "more mail").id, "yes")
    [need] = listed(stage)
    assert (need.kind, need.action, need.seat) == ("failure", f"cw dismiss {failed}", "tester")
    assert need.text == f"The request {failed} failed: tester exited with status 3."
    assert need.detail == "lead asked tester: run the tests"

    with pytest.raises(Refused, match="Only a person"):
        dismiss(stage.live["lead"], failed)
    assert [dismiss(stage.operator, failed), dismiss(stage.operator, failed)] == [1, 0]
    assert listed(stage) == []
    assert stage.state(failed) == "failed"


def test_only_a_failed_request_can_be_dismissed(stage):
    for request in (stage.ask("lead"), 999):
        with pytest.raises(Refused, match="is not a failed request"):
            dismiss(stage.operator, request)
    with pytest.raises(Refused, match="Did you mean lead"):
        dismiss(stage.operator, seat="leed")


@pytest.mark.parametrize("ending", ["dismissed", "a clean session"])
def test_a_crash_that_failed_no_request_is_listed_too(stage, ending):
    request = stage.ask("lead")
    stage.live["lead"].reply(request, "done")
    stage.exit("lead", -9)
    [need] = listed(stage)
    assert (need.kind, need.text) == ("crash", "lead crashed: it was killed by signal 9.")
    if ending == "dismissed":
        assert dismiss(stage.operator, seat="lead") == 1
    else:
        request = stage.ask("lead")
        stage.live["lead"].reply(request, "done")
        stage.finish("lead")
    assert listed(stage) == []


def test_a_parked_seat_is_listed_at_once_and_until_it_is_resumed(stage):
    stage.operator.handoff("lead", "please")
    for _ in range(3):
        assert listed(stage) == []
        stage.team.sql("UPDATE wakebus.seat SET retry_at = NULL")
        stage.listen()
        stage.exit("lead", 1)
    [need] = listed(stage)
    assert need.text == "lead is parked: it exited with status 1 without reading its mail."
    assert need.action == "cw resume lead"
    stage.operator.control.resume("lead")
    assert listed(stage) == []


def test_questions_approvals_and_budgets_go_when_they_are_resolved(stage):
    task = stage.ask("lead", budget="1usd")
    lead = stage.live["lead"]
    question = lead.handoff("operator", "Postgres\nor SQLite? token=abc123456", kind="decision").id
    lead.caller.call("ask_permission", "Bash", '{"command": "make test"}', "")
    stage.spend("lead", 2)
    found = {need.kind: need for need in listed(stage)}
    assert {kind: need.action for kind, need in found.items()} == {
        "question": f"cw reply {question} TEXT",
        "approval": "cw approve 1",
        "budget": f"cw budget add 1usd --request {task}",
    }
    assert found["question"].text == "lead asks you: Postgres or SQLite? token=[hidden]"
    assert found["approval"].text.endswith("with command: make test")

    stage.operator.reply(question, "Postgres")
    stage.operator.approvals.approve(1)
    stage.operator.spending.add("5usd", request=task)
    assert listed(stage) == []


def test_a_seat_is_not_shown_the_text_of_other_seats_mail(stage):
    stage.ask("tester")
    stage.ask("lead", "the private task")
    stage.live["lead"].handoff("operator", "the private question")
    stage.exit("lead", 3)
    assert repr(listed(stage)).count("private") == 2
    seen = listed(stage, stage.live["tester"])
    assert len(seen) == 2
    assert "private" not in repr(seen)


def test_many_failures_are_counted_and_the_newest_listed(stage):
    sent = [stage.ask("lead") for _ in range(5)]
    stage.exit("lead", 3)
    needs, counts = read_needs(stage.operator, [], 2)
    assert (len(needs), counts) == (2, {"failure": len(sent)})
    assert dismiss(stage.operator) == 5
    assert listed(stage) == []


def test_what_went_wrong_before_an_upgrade_is_neither_listed_nor_paged(team):
    with team.connection() as connection, schema.changing_schema(connection):
        connection.execute("DROP SCHEMA IF EXISTS wakebus CASCADE; CREATE SCHEMA wakebus")
        schema.change_tables(connection, 0, 4)
        connection.execute("""
            INSERT INTO seat (name) VALUES ('lead');
            INSERT INTO session (seat, host, origin, token_hash, capped, nudgeable, running,
                                 last_read, ended_at, exit_status)
            VALUES ('lead', 'here', 'boot', '', true, false, false, '{1}', now(), 3);
            INSERT INTO agent_org_handoff (sender, recipient, kind, body, outcome, closed_at, seen)
            VALUES ('operator', 'lead', 'request', 'Old', 'failed', now() - interval '1h', true),
                ('wakebus', 'operator', 'failure', 'It failed', NULL, NULL, true),
                ('lead', 'operator', 'decision', 'Still open', NULL, NULL, true)""")
        schema.upgrade(connection, 4)
    assert [need.kind for need in read_needs(team.bus, [], None)[0]] == ["question"]
    assert team.bus.caller.call("unpaged_ids") == []
