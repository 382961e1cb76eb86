from decimal import Decimal

from wakebus.client.spending import ModelCall


def test_a_renamed_seat_keeps_its_work_conversation_and_spend(team):
    team.up({"bob": team.puppet(budget="9usd/1h"), "ann": team.puppet()})
    request = team.bus.handoff("bob", "please").id
    bob = team.booted("bob")
    bob.bus.inbox()
    bob.bus.session.report(conversation="the first")
    bob.bus.session.record_calls([ModelCall("one", "m", 5, 0, 0, 1, Decimal(2))])
    bob.bus.board.watch("key")
    part = bob.bus.handoff("ann", "part").id

    seats = {"builder": team.puppet(budget="9usd/1h", renamed_from="bob"), "ann": team.puppet()}
    said = team.up(seats).stdout
    assert "Renamed the seat bob to builder." in said
    assert "Retired" not in said
    builder = team.booted("builder")
    assert not bob.process.is_alive()
    team.booted("ann").bus.reply(part, "done")
    assert team.bus.board.set("key", "new").watchers == 1
    kinds = {mail.kind: mail for mail in builder.bus.inbox()}
    assert (kinds["request"].id, kinds["answer"].reply_to) == (request, part)
    assert team.sql("SELECT name FROM wakebus.seat WHERE conversation = 'the first'") == [
        ("builder",)
    ]
    assert [(it.seat, it.spent) for it in team.bus.spending.budgets()] == [
        (None, 2),
        ("builder", 2),
    ]
    assert "nothing has changed" in team.up(seats).stdout


def test_a_rename_onto_a_name_that_was_used_is_refused_whole(team):
    team.up(["bob", "builder"])
    team.write({"builder": team.puppet(renamed_from="bob")})
    assert "renamed_from" in team.cw("up", "--no-monitor", status=1).stderr
    assert {"bob", "builder"} < {mate.name for mate in team.bus.team()}
