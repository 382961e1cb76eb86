"""Backup, restore and pruning."""

import json
import zipfile
from pathlib import Path

import pytest

from tests.harness.team import Team, eventually
from wakebus.db import schema
from wakebus.home.logs import KEPT_PER_SEAT, session_logs

# Made by release 0.1.0 while its bus ran, with a session at work. It must never be regenerated.
RELEASED = Path(__file__).with_name("released") / "schema-4.zip"
RELEASED_TOKEN = "cwt_1_26212b0f1b5a40099bdd00792092ba42"  # the tester's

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
    team.cw("db", "restore", backup, "--keep-tokens")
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


def test_a_backup_of_the_first_release_restores_whole_and_its_work_goes_on(team):
    seats = {name: team.puppet() for name in ("lead", "builder")} | {"ceo": {"human": True}}
    seats["tester"] = team.puppet(watch=["build/result"])
    team.write(seats, host="box", board="board")
    team.cw("db", "restore", RELEASED, "--keep-tokens")
    with team.connection() as connection:
        assert schema.schema_state(connection) == "current"

    with zipfile.ZipFile(RELEASED) as archive:
        tables = json.loads(archive.read("wakebus-backup.json"))["tables"]
        saved = {table: archive.read(table).count(b"\n") for table in tables}
    found = {table: team.sql(f"SELECT count(*) FROM wakebus.{table}")[0][0] for table in tables}
    assert found == saved | {"board_file": 0}  # what each folder held then says nothing of now

    assert team.bus.show(1)[0].body == "Plan it.\ttab \\N é 🙂\n\\.\n"
    assert team.bus.wait(1).body == "Planned."
    assert team.bus.handoff("lead", team.bus.show(1)[0].body, key="plan-once").repeated
    assert [team.bus.show(request)[0].state for request in (9, 18)] == ["failed", "cancelled"]
    usage = team.sql(
        "SELECT seat, input_tokens, output_tokens, running FROM wakebus.session ORDER BY id"
    )
    assert usage == [
        ("lead", 1200, 340, False),
        ("builder", 0, 0, False),
        ("builder", 56000, 7800, False),
    ]
    assert [it.value for it in team.bus.board.history("plan")] == ["final\n", "draft"]
    assert [it.key for it in team.bus.board.list()] == ["build/result", "notes.md", "plan"]
    assert [(job.body, job.state) for job in team.bus.jobs("renders")] == [
        ("fails", "failed"),
        ("scene-12", "ready"),
    ]
    assert "Ship on Friday?" in team.cw("inbox", "--as", "ceo").stdout
    assert "Test it." in team.cw("inbox", "--peek", env={"CW_TOKEN": RELEASED_TOKEN}).stdout
    assert team.state("tester") == "paused"

    team.up()
    builder = team.booted("builder")
    assert "Build it." in [mail.body for mail in builder.bus.inbox()]
    assert builder.bus.board.get("build/result").promised_by == ["builder"]
    assert builder.bus.board.set("build/result", "green").watchers == 1
    builder.bus.reply(21, "Built.")
    assert team.bus.wait(21).body == "Built."


def test_a_restore_revives_no_token(team, cluster, short_tmp):
    def works(bus, token):
        return bus.cw("inbox", env={"CW_TOKEN": token}, status=None).returncode == 0

    team.up(["ann", "bob"])
    kept, revoked, retired = map(team.bus.control.create_token, ["ann", "ann", "bob"])
    team.cw("db", "backup", "bus.zip")
    team.cw("token", "revoke", revoked.split("_")[1])
    team.up(["ann"])
    team.cw("down")
    team.cw("db", "restore", "bus.zip", "--replace", "--keep-tokens")
    assert [works(team, token) for token in (kept, revoked, retired)] == [True, False, False]
    team.cw("db", "restore", "bus.zip", "--replace")
    assert [works(team, token) for token in (kept, revoked, retired)] == [True, False, False]

    with cluster.database() as url, Team(short_tmp / "elsewhere", url) as other:
        other.write(["ann", "bob"])
        assert "--keep-tokens" in other.cw("db", "restore", team.project / "bus.zip").stdout
        assert not any(works(other, token) for token in (kept, revoked, retired))
        assert "revoked the tokens of ann, bob" in other.bus.inbox()[0].body


def test_ids_that_were_given_out_since_the_backup_are_not_used_again(team):
    team.up(["bob"])
    team.cw("db", "backup", "bus.zip")
    lost = team.bus.handoff("bob", "after the backup")
    earlier = team.booted("bob")
    team.cw("down")
    team.cw("db", "restore", "bus.zip", "--replace")
    team.up()
    assert team.bus.handoff("bob", "after the restore").id > lost.id
    assert team.booted("bob").session > earlier.session


def test_after_a_restore_into_a_new_database_a_sessions_log_is_the_newest(team):
    team.write(["bob"])
    team.cw("db", "backup", "bus.zip")
    older = [team.home.session_log("bob", number) for number in range(1, KEPT_PER_SEAT + 5)]
    older[0].parent.mkdir(parents=True)
    for log in older:
        log.write_text("from the lost database")
    team.cw("db", "restore", "bus.zip")
    team.up()
    sent = team.bus.handoff("bob", "after the restore")
    bob = team.booted("bob")
    bob.bus.reply(sent.id, "done")
    bob.exit()
    eventually(lambda: not older[0].exists())
    newest = session_logs(older[0].parent)[-1]
    assert newest == team.home.session_log("bob", bob.session)
    assert "lost database" not in newest.read_text()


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
