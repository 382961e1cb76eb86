"""Starting the buses that some steps need, all on one throwaway Postgres."""

import os
import shlex
import subprocess
from contextlib import closing
from pathlib import Path

from wakebus import engines
from wakebus.db.connection import connect
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.db.schema import migrate
from wakebus.home.paths import Home, data_folder, write_private
from wakebus.supervisor.checks.rehearsal.trial.bus import Bus
from wakebus.supervisor.checks.rehearsal.trial.puppets import PROGRAM
from wakebus.supervisor.checks.rehearsal.trial.step import SHARED, Setup, Step
from wakebus.supervisor.checks.rehearsal.trial.waiting import Unexpected
from wakebus.supervisor.checks.rehearsal.workspace import programs_in

_GIT_CONFIG = """
[user]
name = Rehearsal
email = rehearsal@example.com
[init]
defaultBranch = main
"""


def _write_stand_ins(folder: Path) -> None:
    """One for every engine and for tmux, so that no real one can be started."""
    puppet = f"exec {shlex.join(PROGRAM)}"
    scripts = {"tmux": f'{puppet} tmux "$@"'}
    for engine in map(engines.load, engines.names()):
        version = f'[ "$1" = --version ] && echo {engine.tested_version} && exit'
        scripts[engine.program] = f'{version}\n{puppet} engine "$@"'
    for name, script in scripts.items():
        write_private(path := programs_in(folder) / name, f"#!/bin/sh\n{script}\n", 0o700)
        if not os.access(path, os.X_OK):
            raise Unexpected(f"No program can run from {folder.parent}. Name another in TMPDIR.")


def start_buses(folder: Path, steps: list[Step]) -> dict[str, Bus]:
    _write_stand_ins(folder)
    (folder / ".gitconfig").write_text(_GIT_CONFIG)  # the folder is HOME
    postgres = EmbeddedPostgres(Home(data_folder() / SHARED.name))
    postgres.start()
    with closing(connect(postgres.url)) as connection:
        connection.patience = None
        connection.execute("ALTER SYSTEM SET fsync = off")
        connection.execute("SELECT pg_reload_conf()")
        migrate(connection)
    setups = dict.fromkeys([SHARED, *(step.setup for step in steps)])
    buses = {setup.name: _new_bus(folder, postgres.url, setup) for setup in setups}
    for step in steps:
        buses[step.setup.name].seats |= dict(step.seats.values())
        for _, settings in step.seats.values():
            if "dir" in settings:
                _make_folder(buses[step.setup.name].folder, settings["dir"], step.needs_git)
    for bus in buses.values():
        bus.write_file()
    for bus, command in [(bus, bus.start_cw("up", "--no-monitor")) for bus in buses.values()]:
        bus.output_of(command)
    return buses


def _new_bus(folder: Path, url: str, setup: Setup) -> Bus:
    if setup is SHARED:
        return Bus(folder / setup.name, url, setup.settings)
    with closing(connect(url)) as connection:
        connection.patience = None
        connection.execute(f"CREATE DATABASE {setup.name} TEMPLATE postgres")
    own_url = url.replace("/postgres?", f"/{setup.name}?")
    return Bus(folder / setup.name, own_url, {"database": own_url, **setup.settings})


def _make_folder(top: Path, folder: str, is_repository: bool) -> None:
    """A repository is at the first part of `folder`, and has a committed file in the last."""
    (path := top / folder).mkdir(parents=True, exist_ok=True)
    repository = top / folder.partition("/")[0]
    if is_repository and not (repository / ".git").exists():
        (path / "README").touch()
        fetched = "update-ref refs/remotes/origin/main HEAD"
        for command in ("init --quiet", "add .", "commit --quiet -m Start", fetched):
            subprocess.run(["git", *command.split()], cwd=repository, check=True)
