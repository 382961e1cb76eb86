def test_what_needs_reading_comes_first_and_acks_are_folded(team):
    team.up(["bob", "ann"])
    team.bus.control.pause("ann")
    sent = [team.bus.handoff("bob", f"Task {number}").id for number in range(30)]
    deferred = team.bus.handoff("ann", "Later").id
    bob = team.booted("bob").bus
    bob.announce("Lunch")
    bob.reply(sent[0], "Done")
    question = bob.handoff("operator", "May I?").id
    for request in (sent[-1], deferred):
        team.reply(request, "ack")

    ids = [mail["id"] for mail in team.json("inbox", "--peek")]
    assert (len(ids), ids) == (34, sorted(ids))
    text = team.cw("inbox").stdout
    assert text.startswith(f"#{question} request from bob")
    assert text.index("Done") < text.index("Lunch") < text.index("31 acks")
    assert f"because it is paused. (#{deferred})" in text
    assert len(text.splitlines()) == 12
    assert team.bus.inbox() == []
