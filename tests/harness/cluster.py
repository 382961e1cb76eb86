"""One real Postgres for many tests, each of which gets a database of its own."""

import itertools
import shutil
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from wakebus.database import connect
from wakebus.embedded import EmbeddedPostgres
from wakebus.home import Home
from wakebus.schema import migrate

# The oldest supported version where it is installed. The embedded tests cover the newest.
OLDEST = Path("/usr/lib/postgresql/15/bin")


class Cluster:
    def __init__(self, binaries=OLDEST if OLDEST.is_dir() else None):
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
