"""One real Postgres for many tests, each of which gets a database of its own."""

import itertools
import os
import shutil
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from wakebus.base.processes import Process
from wakebus.db.connection import connect
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.db.schema import migrate
from wakebus.home.paths import Home

# The oldest supported version where it is installed. The embedded tests cover the newest.
OLDEST = Path("/usr/lib/postgresql/15/bin")
BINARIES = OLDEST if OLDEST.is_dir() else None


class Cluster:
    def __init__(self, binaries=BINARIES):
        self.folder = Path(tempfile.mkdtemp(prefix="wb-pg-", dir="/tmp")).resolve()
        self.postgres = EmbeddedPostgres(Home(self.folder), binaries)
        self._numbers = itertools.count()

    def __enter__(self):
        self.postgres.start()
        try:
            self.admin("CREATE DATABASE migrated")
            with closing(connect(self.url("migrated"))) as connection:
                migrate(connection)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.postgres.stop()
        shutil.rmtree(self.folder)

    def url(self, database):
        return self.postgres.url.replace("/postgres?", f"/{database}?")

    def admin(self, statement):
        with closing(connect(self.postgres.url)) as connection:
            connection.patience = None
            connection.execute(statement)

    @contextmanager
    def database(self, template="migrated"):
        name = f"test_{next(self._numbers)}"
        self.admin(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield self.url(name)
        finally:
            self.admin(f"DROP DATABASE {name} WITH (FORCE)")


def crash(postgres):
    """Kills the server and all of its processes at once, as a power cut would."""
    server = psutil.Process(postgres.process().pid)
    server.suspend()  # so that it starts no more
    members = [server, *server.children()]
    doomed = []
    for member in members:
        with suppress(psutil.Error):
            doomed.append(Process.of(member.pid))
            member.kill()
    assert all(process.wait(30) for process in doomed)
    # It is our child when a test started it.
    with suppress(ChildProcessError):
        os.waitpid(server.pid, 0)
