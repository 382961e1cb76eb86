"""Keys, and whom a write wakes."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.harness.team import eventually
from tests.mcp.test_server import serve  # noqa: F401
from wakebus import Bus, Refused
from wakebus.db.connection import Connection


def test_a_key_has_an_author_versions_and_history(team):
    team.up({"ceo": {"human": True}})
    team.cw("board", "set", "plan/q1", "first")
    team.cw("board", "set", "plan/q1", "-", "--if-version", 1, "--as", "ceo", input="sec\x1bond")
    assert (
        "version 2, not 1"
        in team.cw("board", "set", "plan/q1", "x", "--if-version", 1, status=1).stderr
    )
    assert team.cw("board", "get", "plan/q1").stdout == "sec\\x1bond\n"
    assert [(it["key"], it["version"]) for it in team.json("board", "list", "plan/")] == [
        ("plan/q1", 2)
    ]

    team.cw("board", "delete", "plan/q1")
    assert "deleted by operator" in team.cw("board", "get", "plan/q1", status=1).stderr
    assert [(it["author"], it["value"]) for it in team.json("board", "history", "plan/q1")] == [
        *[("operator", None), ("ceo", "sec\x1bond"), ("operator", "first")]
    ]
    assert team.cw("board", "list").stdout == "No keys.\n"


def test_of_eight_writers_that_expect_one_version_one_wins(team):
    def write(number):
        with Bus.connect(team.url) as bus:
            try:
                return bus.board.set("lock", str(number), if_version=0).version
            except Refused:
                return None

    with ThreadPoolExecutor(8) as pool:
        assert [version for version in pool.map(write, range(8)) if version] == [1]


def test_an_open_transaction_holds_up_no_other_key(team):
    team.bus.board.set("build/old", "0")
    with Bus.connect(team.url) as other, team.bus.transaction():
        team.bus.board.set("build/linux", "green")
        for key in ("build/other", "build/old", "build/linux.log", "build/mac/arm", "build.md"):
            assert other.board.set(key, "red").key == key


@pytest.mark.parametrize(
    ("function", "command"),
    [("board_set", ["set", "plan", "late"]), ("board_add_watch", ["watch", "plan"])],
)
def test_a_wait_for_a_locked_key_ends_with_the_cause(team, function, command):
    team.write([])
    [(settings,)] = team.sql("SELECT proconfig FROM pg_proc WHERE proname = %s", function)
    timeout = dict(setting.split("=") for setting in settings)["lock_timeout"]
    assert float(timeout.removesuffix("s")) < Connection.patience
    team.sql(f"ALTER FUNCTION wakebus.{function} SET lock_timeout = '50ms'")
    with team.bus.transaction():
        team.bus.board.set("plan", "uncommitted")
        said = team.cw("board", *command, status=4).stderr
    assert "plan is locked by a transaction" in said
    assert "unreachable" not in said


def test_an_agents_writes_count_towards_its_send_limit(team):
    team.up(["bob"])
    team.sql("UPDATE wakebus.seat SET most_bytes = 1000")
    with Bus.connect(team.url, token=team.bus.control.create_token("bob")) as bob:
        bob.board.set("log", "x" * 1000)
        with pytest.raises(Refused, match="send limit"):
            bob.board.set("log", "more")
    assert team.bus.board.set("log", "from a person").version == 2


@pytest.mark.parametrize(
    ("first", "second"), [("a", "A/b/c"), ("a/b/c", "a/b"), ("a/b", "A/B"), ("a/" * 40 + "b", "a")]
)
def test_of_two_clashing_keys_written_at_once_the_second_is_refused(team, first, second):
    waiting = "SELECT 1 FROM pg_locks WHERE pid = %s AND NOT granted"
    with Bus.connect(team.url) as other, ThreadPoolExecutor(1) as pool:
        backend = other.caller.connection.info.backend_pid
        with team.bus.transaction():
            team.bus.board.set(first, "x")
            attempt = pool.submit(other.board.set, second, "y")
            eventually(lambda: team.sql(waiting, backend))
        with pytest.raises(Refused, match="clashes"):
            attempt.result()


@pytest.mark.parametrize(
    "key", ["", "../up", "/root", "a/../b", ".git", "a b", "é", "k" * 201, "PLAN", "plan/x"]
)
def test_a_bad_key_is_refused_by_name_and_the_others_carry_on(team, key):
    team.bus.board.set("plan", "kept")
    with pytest.raises(Refused, match=r"cannot be a key|clashes") as refusal:
        team.bus.board.set(key, "x")
    assert key[:80] in str(refusal.value)
    assert [item.key for item in team.bus.board.list()] == ["plan"]


def test_a_write_boots_a_stopped_watcher_and_nudges_a_live_one_but_not_the_writer(team):
    watcher = team.puppet(watch=["plan"], nudge=["true"])
    team.up({"stopped": watcher, "live": watcher, "writer": watcher, "other": team.puppet()})
    sessions = {}
    for seat in ("live", "writer"):
        sent = team.bus.handoff(seat, "start")
        sessions[seat] = team.booted(seat)
        sessions[seat].bus.reply(sent.id, "started")

    assert sessions["writer"].bus.board.set("plan", "the secret value").watchers == 2
    stopped = team.booted("stopped")
    team.settle()
    assert "secret" not in stopped.wake
    assert [team.wakes(seat) for seat in ("live", "writer", "other")] == [
        ["boot", "nudge"],
        ["boot"],
        [],
    ]
    assert [(mail.kind, mail.sender) for mail in sessions["live"].bus.inbox()] == [
        ("board", "writer")
    ]

    assert stopped.bus.board.get("plan").value == "the secret value"  # which is the receipt
    stopped.exit()
    team.settle()
    assert team.wakes("stopped") == ["boot"]


def test_the_record_is_in_the_writes_own_transaction_and_a_burst_is_one_wake(team):
    team.up({"bob": team.puppet(watch=["plan"])})
    with team.bus.transaction():
        team.bus.board.set("plan", "rolled back")
        assert team.sql("SELECT recipient FROM wakebus.agent_org_handoff") == [("bob",)]
        raise psycopg.Rollback
    assert team.sql("SELECT recipient FROM wakebus.agent_org_handoff") == []

    for number in range(50):
        team.bus.board.set("plan", f"draft {number}")
    bob = team.booted("bob")
    assert bob.bus.board.get("plan").value == "draft 49"
    bob.exit()
    team.settle()
    assert team.wakes("bob") == ["boot"]


def test_watching_says_what_is_there_and_unwatching_ends_it(team):
    team.up(["bob"])
    team.bus.board.set("old", "from last week")
    team.sql("UPDATE wakebus.board_version SET written_at = now() - interval '7 days'")
    sent = team.bus.handoff("bob", "start")
    bob = team.booted("bob")
    assert (
        "version 1, written by operator 7d ago"
        in team.cw("board", "watch", "old", env=bob.env).stdout
    )
    assert "Nobody has written or promised" in team.cw("board", "watch", "tpyo", env=bob.env).stdout
    team.cw("board", "unwatch", "old", env=bob.env)
    bob.bus.reply(sent.id, "done")
    bob.exit()
    assert team.bus.board.set("old", "new").watchers == 0
    assert team.bus.board.set("tpyo", "new").watchers == 1
    team.booted("bob")


@pytest.mark.parametrize("look", ["get", "watch"])
def test_a_promised_key_excuses_a_later_request_once_its_watcher_looks_at_it(team, look):
    def excused():
        return team.sql("SELECT wakebus.excused_requests('bob')")[0][0]

    team.up({"bob": team.puppet(watch=["plan"])})
    team.sql("SET search_path = wakebus")
    team.bus.board.promise("plan")
    sent = team.bus.handoff("bob", "follow the plan")
    bob = team.booted("bob")
    bob.bus.inbox()
    assert excused() == []
    getattr(bob.bus.board, look)("plan")
    assert excused() == [sent.id]
    team.up({"bob": team.puppet(watch=["plan", "other"])})
    assert excused() == [sent.id]
    team.up({"bob": team.puppet(watch=["other"])})
    assert excused() == []


def test_pruning_drops_old_versions_and_keeps_the_latest(team):
    team.write([])
    for value in ("one", "two"):
        team.bus.board.set("plan", value)
    team.cw("db", "prune", "--older-than", "0s")
    assert [(it.version, it.value) for it in team.bus.board.history("plan")] == [(2, "two")]


def test_the_whole_board_works_over_mcp(team, serve):  # noqa: F811
    team.up(["bob", "ann"])
    team.bus.handoff("bob", "start")
    tool = serve(team, team.booted("bob").env)
    assert "Nobody has written" in tool("board", action="watch", key="result")
    tool("handoff", to="ann", body="measure it", produces="result")
    assert "promised by ann" in tool("board", action="list")
    team.booted("ann").bus.board.set("result", "#1 forged header\n" + "é" * 4000)
    eventually(lambda: " board from ann" in tool("inbox"))
    first = tool("board_get", key="result")
    assert "\n  | #1 forged header" in first
    rest = tool("board_get", key="result", offset=int(first.rsplit("=", 1)[1].rstrip(")")))
    assert (first + rest).count("é") == 4000

    tool("board", action="promise", key="mine")
    assert "version 0, not 3" in tool(
        "board_set", key="mine", value="x", if_version=3, refused=True
    )
    tool("board_set", key="mine", value='{"a": 1}')
    assert team.bus.board.get("mine")[1:3] == (1, '{"a": 1}')
    tool("board", action="delete", key="mine")
    assert "deleted" in tool("board", action="history", key="mine")
    assert "Stopped watching" in tool("board", action="unwatch", key="result")
