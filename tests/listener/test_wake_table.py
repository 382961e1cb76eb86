"""The rehearsal has the rows of the wake table. This needs a larger team than its steps have."""


def test_an_announcement_to_fifty_seats_boots_none(team):
    team.up([f"seat{number}" for number in range(50)])
    team.cw("announce", "main is frozen")
    team.settle()
    assert team.sql("SELECT count(*) FROM wakebus.session") == [(0,)]
    team.bus.handoff("seat49", "wake up")
    assert team.booted("seat49").bus.inbox()[0].body == "main is frozen"
