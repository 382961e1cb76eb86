"""Hosted Postgres: a real server, made to behave as Neon and Supabase document."""

import socket
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from tests.harness.cluster import Cluster
from tests.harness.programs import require_program
from tests.harness.proxy import SOCKET, Proxy, Wire
from tests.harness.team import Team

ECHO = {"echo": {"command": ["cw", "demo", "--agent", "echo"]}}


@pytest.fixture(scope="module")
def neon():
    """Takes no hashed password, and logs every statement and every error in full."""
    compiler = require_program("cc")
    with Cluster(binaries=None) as cluster:
        headers = cluster.postgres.binaries.parent / "include" / "postgresql" / "server"
        module = cluster.folder / "neon.so"
        linking = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
        source = Path(__file__).with_suffix(".c")
        subprocess.run(
            [compiler, "-shared", "-fPIC", *linking, f"-I{headers}", "-o", module, source],
            check=True,
        )
        cluster.admin("CREATE ROLE neon_superuser")
        for setting in (
            f"session_preload_libraries = '{module}'",
            "log_statement = 'all'",
            "log_error_verbosity = 'verbose'",
            "log_min_error_statement = 'error'",
        ):
            cluster.admin(f"ALTER ROLE ALL SET {setting}")
        with pytest.raises(psycopg.InternalError, match="only plain passwords"):
            cluster.admin(f"CREATE ROLE hashed PASSWORD 'md5{'0' * 32}'")
        yield cluster


@pytest.mark.parametrize("right", ["CREATEROLE", "NOCREATEROLE"])
def test_the_bus_installs_on_neon_and_logs_no_password(neon, short_tmp, right):
    name = f"with_{right.lower()}"
    neon.admin(f"CREATE ROLE {name} LOGIN {right} PASSWORD 'made-up'")
    neon.admin(f"CREATE DATABASE {name} OWNER {name}")
    with Team(short_tmp, f"postgresql://{name}:made-up@{neon.url(name).split('@')[1]}") as team:
        team.write(ECHO)
        if right == "NOCREATEROLE":
            statement = team.cw("db", "migrate", status=1).stderr.splitlines()[-1]
            with psycopg.connect(neon.url(name)) as administrator:
                administrator.execute(statement)
            team.cw("db", "migrate")
        team.up()
        assert team.cw("handoff", "echo", "hi", "--wait").stdout == "You said: hi\n"
        [(password,)] = team.sql("SELECT session_password FROM wakebus.bus")
    log = neon.postgres.log.read_text()
    assert "CREATE ROLE %I" in log
    assert password not in log


class SupabasePooler(Proxy):
    """Lets in only a login of the form ROLE.PROJECT, and passes it on as ROLE."""

    def _serve(self):
        with suppress(OSError):
            while client := self._door.accept()[0]:
                size, protocol = struct.unpack("!II", client.recv(8, socket.MSG_WAITALL))
                fields = client.recv(size - 8, socket.MSG_WAITALL).split(b"\0")
                user = fields.index(b"user") + 1
                fields[user], _, project = fields[user].rpartition(b".")
                if project != b"madeupproject":
                    client.close()
                    continue
                startup = b"\0".join(fields)
                server = socket.socket(socket.AF_UNIX)
                server.connect(f"{self._target}/{SOCKET}")
                server.sendall(struct.pack("!II", len(startup) + 8, protocol) + startup)
                self.wires.append(Wire(client, server))


def test_sessions_log_in_through_supabases_pooler(team):
    pooler = SupabasePooler(team.url, team.folder / "pooler")
    try:
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(pooler.url)
        team.up(ECHO, database=pooler.url.replace("//owner:", "//owner.madeupproject:"))
        assert team.cw("handoff", "echo", "hi", "--wait").stdout == "You said: hi\n"
        team.cw("down")
    finally:
        pooler.close()
