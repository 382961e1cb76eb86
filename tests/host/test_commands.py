"""The operator's commands for hosts and floods."""


def test_a_mistyped_host_is_refused_and_a_new_one_is_accepted_when_said(team):
    team.up(["bob"])
    assert "--new-host" in team.cw("move", "bob", "bulid-box", status=1).stderr
    team.cw("move", "bob", "build-box", "--new-host")
    assert team.sql("SELECT host FROM wakebus.seat WHERE name = 'bob'") == [("build-box",)]


def test_a_host_that_is_down_can_be_retired(team):
    team.up(["bob"], host="old")
    assert "cw down" in team.cw("host", "retire", "old", status=1).stderr
    team.cw("down")
    assert team.cw("host", "retire", "old").stdout == "Retired the host old, with bob.\n"
    assert team.sql("SELECT name FROM wakebus.host") == []


def test_a_flood_is_deleted_only_as_far_back_as_was_asked(team):
    team.up(["bob"])
    as_bob = {"CW_TOKEN": team.bus.control.create_token("bob")}
    for body in ("earlier", "flood"):
        team.cw("handoff", "operator", body, "--kind", "report", env=as_bob)
    team.sql("UPDATE wakebus.agent_org_handoff SET created_at = now() - interval '2h' WHERE id = 1")
    team.cw("db", "prune", "--flood", "bob", "--older-than", "1d", status=2)
    assert "Deleted 1 " in team.cw("db", "prune", "--flood", "bob").stdout
    assert [mail.body for mail in team.bus.inbox()] == ["earlier"]
    assert "Deleted 1 " in team.cw("db", "prune", "--flood", "bob", "--since", "3h").stdout
