"""The folder that mirrors the board."""

import os

import pytest

from tests.harness.team import eventually
from wakebus.base.text import BODY_LIMIT


@pytest.fixture
def folder(team):
    team.up({"bob": team.puppet(watch=["plan"])}, board="board")
    team.bus.control.pause("bob")
    team.bus.board.set("plan", "first\n")
    path = team.project / "board"
    holds(path / "plan", "first\n")
    return path


def holds(path, text):
    eventually(lambda: path.is_file() and path.read_text() == text)


def becomes(team, key, value):
    eventually(lambda: team.bus.board.get(key).value == value)


def catch_up(team, folder):
    """Returns once the mirror has dealt with the saves so far."""
    for _ in range(2):  # it takes the newest first, so one round could overtake them
        marker = os.urandom(4).hex()
        (folder / "marker").write_text(marker)
        becomes(team, "marker", marker)


def mail_for_bob(team):
    return team.sql("SELECT count(*) FROM wakebus.agent_org_handoff WHERE recipient = 'bob'")[0][0]


@pytest.mark.parametrize("how", ["in place", "by rename", "while the listener is down"])
def test_a_save_is_a_write_from_outside(team, folder, how):
    if how == "while the listener is down":
        team.kill_listener()
    if how == "by rename":
        (folder / "plan.tmp").write_text("second\n")
        (folder / "plan.tmp").rename(folder / "plan")
    else:
        (folder / "plan").write_text("second\n")
    team.up()
    becomes(team, "plan", "second\n")
    assert team.bus.board.get("plan").author.startswith("file@")
    assert mail_for_bob(team) == 2
    assert [item.key for item in team.bus.board.list()] == ["plan"]


def test_a_new_file_in_a_new_folder_boots_its_watcher(team):
    team.up({"bob": team.puppet(watch=["notes/today.md"])}, board="board")
    (team.project / "board" / "notes").mkdir()
    (team.project / "board" / "notes" / "today.md").write_bytes("\ufeffcafé\r\n".encode())
    assert team.booted("bob").bus.board.get("notes/today.md").value == "café\n"


def test_swap_files_unchanged_saves_and_the_buss_own_writes_wake_nobody(team, folder):
    for name in (".plan.swp", "plan~", "#plan#", "4913", "plan.bak", ".DS_Store"):
        (folder / name).write_text("scratch")
    for same in (b"first\n", b"first", b"\xef\xbb\xbffirst\r\n"):
        (folder / "plan").write_bytes(same)
        catch_up(team, folder)
    team.bus.board.set("plan", "second")
    holds(folder / "plan", "second")
    catch_up(team, folder)
    assert mail_for_bob(team) == 2
    assert [(item.key, item.version) for item in team.bus.board.list("p")] == [("plan", 2)]
    assert [item.key for item in team.bus.board.list()] == ["marker", "plan"]


def test_if_file_and_key_both_changed_neither_text_is_lost(team, folder):
    team.kill_listener()
    (folder / "plan").write_text("from the editor")
    team.bus.board.set("plan", "from the bus")
    team.up()
    holds(folder / "plan", "from the bus")
    holds(folder / "plan.conflict", "from the editor")
    assert "both changed" in team.bus.inbox()[0].body


def test_a_file_is_one_write_when_it_is_closed(team, folder):
    team.bus.board.promise("plan")
    with (folder / "plan").open("w") as output:
        for part in ("", "half", " and the rest\n"):
            print(part, end="", file=output, flush=True)
            catch_up(team, folder)
            entry = team.bus.board.get("plan")
            assert (entry.value, entry.error, entry.promised_by) == ("first\n", None, ["operator"])
    becomes(team, "plan", "half and the rest\n")
    assert team.bus.board.get("plan").promised_by == []
    assert mail_for_bob(team) == 2


def test_a_file_that_is_being_written_is_not_replaced(team, folder):
    with (folder / "plan").open("a") as output:
        team.bus.board.set("plan", "from the bus")
        catch_up(team, folder)
        output.write("appended\n")
    holds(folder / "plan", "from the bus")
    holds(folder / "plan.conflict", "first\nappended\n")


@pytest.mark.parametrize(("key", "value"), [("plan", "first\n"), ("fresh", None)])
def test_a_file_left_empty_is_an_error_each_time_and_the_key_keeps_its_value(
    team, folder, key, value
):
    def errors():
        return [it.value for it in team.bus.board.history(f"{key}.error")]

    team.bus.board.promise(key)
    (folder / key).write_text("")
    assert "left empty" in eventually(errors)[0]
    team.kill_listener()
    team.up()
    catch_up(team, folder)
    entry = team.bus.board.get(key)
    assert (entry.value, entry.promised_by, len(errors())) == (value, [], 1)

    (folder / key).write_text("")
    eventually(lambda: len(errors()) == 2)
    (folder / key).write_text("first\n")
    eventually(lambda: team.bus.board.get(key).error is None)
    assert team.bus.board.get(key).value == "first\n"

    (folder / key).write_text("")
    eventually(lambda: team.bus.board.get(key).error)
    team.bus.board.set(key, "from the bus")
    holds(folder / key, "from the bus")
    team.bus.board.set(key, "")
    holds(folder / key, "")
    catch_up(team, folder)
    assert team.bus.board.get(key).error is None


def test_the_same_result_again_keeps_a_promise(team, folder):
    team.bus.board.promise("plan")
    (folder / "plan").chmod(0o600)
    catch_up(team, folder)
    assert team.bus.board.get("plan").promised_by == ["operator"]
    (folder / "plan").write_text("first\n")
    eventually(lambda: team.bus.board.get("plan").version == 2)
    assert team.bus.board.get("plan").promised_by == []


def test_a_save_from_a_stale_editor_counts_and_the_operator_hears_what_it_undid(team, folder):
    def save_after(written, saved):
        team.bus.board.set("plan", written)
        holds(folder / "plan", written)
        (folder / "plan").write_text(saved)
        becomes(team, "plan", saved)
        return [mail.body for mail in team.bus.inbox()]

    [alert] = save_after("first\ntheirs\n", "first\nmine\n")
    assert "undid what operator wrote in version 2" in alert
    assert team.bus.board.history("plan")[1].value == "first\ntheirs\n"
    [alert] = save_after("first\n", "first\nmine\nmore\n")
    assert "version 4" in alert
    assert save_after("first\nmine\nmore\ntheirs\n", "first\ntheirs\n") == []


def test_a_save_that_waits_for_a_transaction_holds_up_no_other_file(team, folder):
    with team.bus.transaction():
        team.bus.board.set("plan", "from the bus")
        (folder / "plan").write_text("from the editor")
        catch_up(team, folder)
    holds(folder / "plan.conflict", "from the editor")


def test_a_restore_is_not_undone_by_the_folder(team, folder):
    team.bus.board.set("same", "throughout")
    team.cw("db", "backup", "bus.zip")
    newer = {"plan": "second", "notes/new": "since the backup"}
    for key, value in newer.items():
        team.bus.board.set(key, value)
        holds(folder / key, value)
    holds(folder / "same", "throughout")
    team.cw("down")
    team.cw("db", "restore", "bus.zip", "--replace")
    team.up()
    holds(folder / "plan", "first\n")
    catch_up(team, folder)
    versions = {item.key: item.version for item in team.bus.board.list() if item.key != "marker"}
    assert versions == {"plan": 1, "same": 1}
    [aside] = folder.glob(".before-restore-*")
    files = [path for path in aside.rglob("*") if path.is_file()]
    assert {str(path.relative_to(aside)): path.read_text() for path in files} == newer
    assert str(aside) in team.bus.inbox()[0].body

    team.kill_listener()
    (aside / "plan").rename(folder / "plan")
    team.up()
    becomes(team, "plan", "second")


def test_a_deleted_key_loses_its_file_and_a_deleted_file_comes_back(team, folder):
    (folder / "plan").unlink()
    holds(folder / "plan", "first\n")
    team.bus.board.delete("plan")
    eventually(lambda: not (folder / "plan").exists())


def test_links_are_not_followed_either_way(team, folder):
    outside = team.folder / "outside"
    outside.mkdir()
    (outside / "secret").write_text("private")
    (folder / "leak").symlink_to(outside / "secret")
    (folder / "door").symlink_to(outside)
    catch_up(team, folder)
    assert [item.key for item in team.bus.board.list()] == ["marker", "plan"]
    for key in ("leak", "door/secret", "door/new"):
        team.bus.board.set(key, "overwritten")
    catch_up(team, folder)
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"secret": "private"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("logo.png", b"\x89PNG\0", "not UTF-8"),
        ("huge", b"x" * (BODY_LIMIT + 1), "1 MiB"),
        ("my notes", b"text", "cannot be a key"),
    ],
    ids=["binary", "huge", "bad name"],
)
def test_a_bad_file_is_refused_by_name_and_left_alone(team, folder, name, content, cause):
    (folder / name).write_bytes(content)
    [alert] = eventually(team.bus.inbox)
    assert name in alert.body
    assert cause in alert.body
    catch_up(team, folder)
    assert (folder / name).read_bytes() == content


def test_the_folder_may_not_hold_the_config(team):
    team.write(["bob"], board=".")
    assert "folder of its own" in team.cw("up", status=2).stderr
