"""Backup, restore and pruning."""

import pytest

from tests.harness.team import Team

BODY = "tab\there\\N\n\\.\nline é 🙂"


def dump(team, *tables):
    return {
        table: team.sql(f"SELECT to_jsonb(t) FROM wakebus.{table} t ORDER BY t::text")
        for table in tables
    }


def test_a_backup_of_the_embedded_bus_restores_into_an_older_postgres(team, short_tmp):
    backup = short_tmp / "bus.zip"
    with Team(short_tmp / "source", None) as source:
        source.up(["ann", "bob"], host="box")
        answered = source.bus.handoff("ann", BODY, key="once")
        ann = source.booted("ann")
        answer = ann.bus.reply(answered.id, BODY)
        ann.exit()
        source.bus.announce(BODY)
        token = source.bus.control.create_token("ann")
        source.cw("board", "set", "plan", BODY)
        source.bus.enqueue("renders", BODY)
        working = source.bus.handoff("bob", "in the middle of this")
        source.booted("bob").bus.inbox()
        source.settle()
        before = [source.bus.show(sent.id) for sent in (answered, answer)]
        source.cw("db", "backup", backup)
    assert backup.stat().st_mode & 0o077 == 0

    team.write(["ann", "bob"], host="box")
    team.cw("db", "restore", backup)
    team.up()
    for mail, events in before:
        restored, restored_events = team.bus.show(mail.id)
        assert restored._replace(age=0) == mail._replace(age=0)
        assert restored_events[: len(events)] == events
    assert [mail.id for mail in team.booted("bob").bus.inbox()] == [working.id]
    assert team.bus.handoff("ann", BODY, key="once").repeated
    assert team.bus.handoff("operator", "new", kind="report").id > working.id
    assert [mail["body"] for mail in team.json("inbox", env={"CW_TOKEN": token})] == [BODY]
    assert team.json("board", "get", "plan")["value"] == BODY
    assert team.cw("work", "renders", "--max-jobs", "1", "--", "cat").stdout.startswith(BODY)


@pytest.fixture
def backed_up(team):
    team.write(["bob"])
    team.bus.handoff("operator", "old", kind="report")
    team.cw("db", "backup", "bus.zip")
    team.bus.handoff("operator", "newer", kind="report")
    return team


def test_neither_a_backup_nor_a_restore_overwrites_by_accident(backed_up):
    team = backed_up
    assert "already exists" in team.cw("db", "backup", "bus.zip", status=1).stderr
    assert "--replace" in team.cw("db", "restore", "bus.zip", status=1).stderr
    team.up()
    assert "cw down" in team.cw("db", "restore", "bus.zip", "--replace", status=1).stderr
    team.cw("down")
    team.cw("db", "restore", "bus.zip", "--replace")
    assert [mail["body"] for mail in team.json("inbox")] == ["old"]


@pytest.mark.parametrize("damage", ["cut short", "a changed byte"])
def test_a_damaged_backup_changes_nothing(backed_up, damage):
    team, path = backed_up, backed_up.project / "bus.zip"
    data = bytearray(path.read_bytes())
    if damage == "cut short":
        del data[-100:]
    else:
        data[data.index(b"agent_org_handoff") + 60] ^= 0xFF
    path.write_bytes(data)
    before = dump(team, "agent_org_handoff", "bus")
    team.cw("db", "restore", path, "--replace", status=1)
    assert dump(team, "agent_org_handoff", "bus") == before


def test_pruning_takes_finished_threads_and_keeps_what_is_open_unread_or_young(team):
    team.up(["bob"])
    done, unread_answer, still_open = (team.bus.handoff("bob", word) for word in ("a", "b", "c"))
    bob = team.booted("bob")
    team.bus.announce("read by all")
    bob.bus.inbox()
    team.bus.announce("unread")
    bob.bus.reply(done.id, "taken")
    bob.bus.reply(unread_answer.id, "not taken")
    team.bus.wait(done.id)
    team.settle()
    assert "Deleted 0 messages" in team.cw("db", "prune", "--older-than", "1h").stdout
    team.cw("db", "prune", status=2)

    team.cw("db", "prune", "--older-than", "0s")
    left = team.sql("SELECT body FROM wakebus.agent_org_handoff WHERE kind <> 'ack' AND body > ''")
    assert sorted(body for (body,) in left) == ["b", "c", "not taken", "unread"]
    assert team.wakes("bob") == ["boot"]
    assert bob.bus.reply(still_open.id, "done").kind == "answer"
