"""Behind a real PgBouncer."""

import socket

import pytest

from tests.harness.programs import require_program
from tests.harness.team import eventually
from wakebus import Bus
from wakebus.db.connection import parse_url
from wakebus.db.embedded import not_root


def start_pgbouncer(team, mode):
    program = require_program("pgbouncer")
    server = parse_url(team.url)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    [(role, password)] = team.sql("SELECT session_role, session_password FROM wakebus.bus")
    (team.folder / "users").write_text(f'"owner" "{server["password"]}"\n"{role}" "{password}"\n')
    (team.folder / "pgbouncer.ini").write_text(
        f"[databases]\nbus = host={server['host']} port=5432 dbname={server['dbname']}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = {team.folder / 'users'}\npool_mode = {mode}\n"
        "log_connections = 0\nlog_disconnections = 0\n"
    )
    # Like Postgres, it refuses to run as root.
    team.start(*not_root(team.folder), program, team.folder / "pgbouncer.ini")

    def accepts():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    eventually(accepts)
    return f"postgresql://owner:{server['password']}@127.0.0.1:{port}/bus"


def test_the_listener_refuses_a_transaction_pooler_and_says_why(team):
    team.write(["bob"], database=start_pgbouncer(team, "transaction"))
    refusal = team.cw("up", "--no-monitor", status=2).stderr
    assert "transaction mode" in refusal
    assert "listen_database" in refusal
    assert team.bus.listeners() == []


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_everything_works_through(team, mode):
    pooled = start_pgbouncer(team, mode)
    direct = {"listen_database": team.url} if mode == "transaction" else {}
    team.up({"echo": {"command": ["cw", "demo", "--agent", "echo"]}}, database=pooled, **direct)
    assert team.cw("handoff", "echo", "hello", "--wait").stdout == "You said: hello\n"
    assert len(team.json("status")["listeners"]) == 1

    team.cw("pause", "echo")
    # Two clients in turn, well past the point where psycopg would prepare a statement.
    with Bus.connect(pooled) as first, Bus.connect(pooled) as second:
        ids = [bus.handoff("echo", "again").id for _ in range(10) for bus in (first, second)]
    team.cw("resume", "echo")
    assert team.json("wait", ids[-1])["answer"]["body"] == "You said: again"
    team.cw("down")
