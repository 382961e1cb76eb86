def wind_clock(team, seat, minutes):
    """As if that much time had passed, for the seat's reminder clock."""
    team.sql(
        "UPDATE wakebus.seat SET clock_stopped_at = clock_stopped_at - make_interval(mins => %s)"
        " WHERE name = %s",
        *(minutes, seat),
    )
    team.sql(
        "UPDATE wakebus.agent_org_handoff SET remind_at = remind_at - make_interval(mins => %s)"
        " WHERE recipient = %s",
        *(minutes, seat),
    )
    team.sql("SELECT wakebus.ring('mail', NULL, %s)", seat)
    team.settle()


def test_the_reminder_comes_once_although_the_listener_restarts(team):
    team.up(["bob"])
    sent = team.bus.handoff("bob", "please")
    bob = team.booted("bob")
    bob.bus.inbox()
    wind_clock(team, "bob", 4)
    assert team.replies(sent.id, "reminder") == []

    for _ in range(2):
        team.kill_listener()
        team.up()
        wind_clock(team, "bob", 2)
        assert team.events(sent.id).count("reminded") == 1
    assert [mail.kind for mail in bob.bus.inbox()] == ["reminder"]
    assert [mail.kind for mail in team.bus.inbox()] == ["ack", "reminder"]
    assert team.bus.show(sent.id)[0].state == "open"


def test_a_reminder_that_is_pending_over_a_restart_comes_by_itself(team):
    team.up(["bob"], remind_after="2s")
    sent = team.bus.handoff("bob", "please")
    team.booted("bob")
    team.kill_listener()
    team.up()
    assert "only reminder" in team.reply(sent.id, "reminder")
