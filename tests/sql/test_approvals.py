import pytest

from wakebus import Refused

MAKE = {"command": "make test"}


@pytest.fixture
def asked(team, stage):
    """Bob has asked to run `make test`, for the operator's request, and has exited."""
    stage.request = stage.up("bob ann").ask("bob", "Fix the build")
    assert not ask(stage).allowed
    assert stage.finish("bob") == []
    team.env["CW_DATABASE_URL"] = team.url
    return stage


def ask(stage, input=MAKE, seat="bob"):
    return stage.live[seat].session.ask_permission("Bash", input)


def test_the_operator_sees_the_call_the_seat_and_the_task(team, asked):
    [page] = asked.alerts("approval")
    assert f'bob asks to use "Bash", for request {asked.request}:\ncommand: make test\n' in page
    [item] = team.json("approvals")
    assert (item["id"], item["seat"], item["tool"], item["input"]) == (1, "bob", "Bash", MAKE)
    listed = team.cw("approvals").stdout
    assert f"For request {asked.request} | Fix the build\n    command: make test\n" in listed
    assert (asked.seat("bob").state, team.replies(asked.request, "reminder")) == ("waiting", [])


def test_an_approval_allows_exactly_that_call_once(team, asked):
    team.cw("approve", 1)
    assert asked.listen() == ["bob"]
    assert "granted approval 1" in asked.live["bob"].inbox()[-1].body
    asked.ask("ann")
    assert not ask(asked, seat="ann").allowed
    assert not ask(asked, {"command": "make test "}).allowed
    assert [ask(asked).allowed for _ in range(2)] == [True, False]
    assert "approved by operator" in team.cw("deny", 1, status=1).stderr
    shown = team.cw("show", asked.request).stdout
    assert "by operator: bob's use of Bash (approval 1)" in shown


def test_a_standing_grant_holds_until_it_is_revoked(team, asked):
    team.cw("approve", 1, "--always")
    asked.listen()
    assert all(ask(asked).allowed for _ in range(3))
    assert "bob may use Bash always, granted by operator" in team.cw("approvals", "--grants").stdout
    team.cw("approvals", "--revoke", 1)
    assert not ask(asked).allowed


def test_a_denial_passes_the_reason_on_and_is_not_asked_about_again(team, asked):
    team.cw("deny", 1, "Use", "the quick tests")
    asked.listen()
    assert "The reason: Use the quick tests" in asked.live["bob"].inbox()[-1].body
    assert "Use the quick tests" in ask(asked).text
    assert team.json("approvals") == []


def test_an_agent_can_neither_decide_nor_flood_nor_see_anothers(asked):
    asked.ask("bob"), asked.ask("ann")
    for decide in (asked.live["bob"].approvals.approve, asked.live["ann"].approvals.deny):
        with pytest.raises(Refused, match="Only a person"):
            decide(1)
    for number in range(30):
        ask(asked), ask(asked, {"command": f"make {number}"})
    assert len(asked.alerts("approval")) == len(asked.operator.approvals.pending()) == 5
    assert asked.live["ann"].approvals.pending() == []


def test_cancelling_the_request_withdraws_the_question(team, asked):
    asked.operator.cancel(asked.request)
    assert "withdrawn" in team.cw("approve", 1, status=1).stderr
    assert (asked.listen(), asked.seat("bob").state) == ([], "asleep")


def test_nothing_in_a_call_can_hide(team, asked):
    asked.ask("bob")
    command = "ls\r\x1b[2K\u202e\u200b\0" + " " * 5000 + "; rm x\ncommand: ls\n" + "#" * 999
    ask(asked, {"command": command})
    listed = team.cw("approvals").stdout
    assert (
        "  | ls\\r\\x1b[2K\\u202e\\u200b\\x00 [5000 spaces] ; rm x\n      | command: ls\n" in listed
    )
    assert "#" * 999 in listed
    assert "[CUT: " in asked.alerts("approval")[-1]
    assert team.json("approvals")[-1]["input"] == {"command": command}


@pytest.mark.parametrize("room", ["a decision", "a cancel"])
def test_a_request_that_finds_no_room_to_ask_waits_for_room(team, asked, room):
    for number in range(5):
        last = asked.ask("bob")
        text = ask(asked, {"command": f"make {number}"}).text
        assert asked.finish("bob") == []
    assert "5 of your calls already wait" in text
    assert (asked.state(last), team.replies(last, "reminder")) == ("open", [])

    if room == "a decision":
        asked.operator.approvals.deny(1)
    else:
        asked.operator.cancel(asked.request)
    assert asked.listen() == ["bob"]
    assert ("timer", last) in [(it.kind, it.reply_to) for it in asked.live["bob"].inbox()]
    assert "a person has been asked" in ask(asked, {"command": "make 4"}).text
