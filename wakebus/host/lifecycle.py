"""Bringing a host's part of the bus up and down."""

from collections.abc import Callable
from contextlib import closing, suppress

from wakebus.base.code_version import code_version
from wakebus.base.errors import Refused, Unreachable
from wakebus.config.settings import Config
from wakebus.db.calls import call
from wakebus.db.connection import Connection, connect
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.home.location import Location
from wakebus.home.paths import Home
from wakebus.host import daemons
from wakebus.host.database import prepare_database
from wakebus.host.environment import bus_environment, differing_names
from wakebus.host.loaded_code import on_old_code
from wakebus.host.seat_checks import check_folders, missing_programs
from wakebus.host.services import Installation, installing
from wakebus.sessions.leftovers import (
    describe_ended,
    end_leftovers,
    find_leftovers,
    remove_unused_terminal_folders,
)
from wakebus.sessions.stopping import drain_sessions, end_booted_sessions, end_noted_sessions

Say = Callable[[str], object]
# Tells the supervisor that the stop is planned. Returns a warning, if there is one.
AnnounceStop = Callable[[Location], str | None]


def _apply_environment(location: Location, say: Say) -> list[str]:
    """Gives the running listener this shell's environment, or says what sessions get instead."""
    home = location.home
    listener = daemons.find_daemon(home, "listener")
    if installed := Installation.of(home):
        if names := installing.changed_since(installed, location):
            say(
                "Sessions get the environment that was saved for the services, which differs from "
                f"this shell's in {', '.join(names)}. To save this one, run: cw service install"
            )
    elif names := differing_names(bus_environment(home), daemons.daemon_environment(location)):
        if listener and daemons.is_run_by_hand(listener):
            say(
                "Sessions get the environment of the running `cw listen`, which differs from this "
                f"shell's in {', '.join(names)}. To apply this one, run: cw up --restart"
            )
        else:
            daemons.stop_daemon(home, "listener")
            daemons.start_listener(location)
            return [f"changed the environment of new sessions: {', '.join(names)}"]
    return []


def _runs_other_code(home: Home, *, may_be_frozen: bool) -> bool:
    if not daemons.find_daemon(home, "listener"):
        return False
    try:
        running = daemons.ask_listener(home, "code", timeout=5 if may_be_frozen else 30)
    except Unreachable:
        if not may_be_frozen:
            raise
        return False  # It wakes nobody, so nothing is lost by replacing it.
    return bool(running["digest"] != code_version()["digest"])


def _describe_dashboard(config: Config, location: Location) -> str:
    url, port = config.dashboard.url, config.dashboard.port
    if daemons.find_daemon(location.home, "dashboard"):
        return f"The dashboard is on port {port}, for {url}. For a sign-in link, run: cw dashboard"
    return (
        f"Warning: the dashboard has not started. If port {port} is in use, free it or set "
        "dashboard.port. For the cause, run: cw logs --of listener"
    )


def up(
    config: Config,
    location: Location,
    say: Say,
    *,
    monitor: bool,
    restart: bool,
    compare_shell: bool = True,
    before_new_code: Callable[[], object] = lambda: None,
) -> None:
    """`before_new_code` may raise, to keep a listener that runs from being replaced."""
    home = location.home
    check_folders(config, location.config_path)
    applied = Location.applied(location.config_path)
    if (
        applied
        and not applied.is_same_bus(location)
        and daemons.find_daemon(applied.home, "listener")
    ):
        raise Refused("The name, host or database has changed. Run `cw down`, then `cw up`.")

    def stop_daemons() -> None:
        if monitor:
            daemons.stop_daemon(home, "monitor")
        if daemons.stop_daemon(home, "listener"):
            say("Restarting the listener on the code that is installed.")

    with home.lock("up"):
        location.claim_home()
        if _runs_other_code(home, may_be_frozen=restart):
            before_new_code()
            restart = True
        restart |= installing.update_files(home, say)
        if location.embedded and (postgres := EmbeddedPostgres(home)).runs_from_another_install():
            stop_daemons()
            say("Restarting Postgres from this install.")
            postgres.stop()
        prepare_database(location, before_upgrade=stop_daemons)
        if restart:
            stop_daemons()
        outdated = on_old_code(home)
        if daemons.find_daemon(home, "dashboard") in outdated:
            say("Restarting the dashboard on the code that is installed.")
            daemons.kill_daemon(home, "dashboard")  # The listener starts it again.

        was_running = daemons.find_daemon(home, "listener") is not None
        changes = (
            daemons.ask_listener(home, "reload")
            if was_running
            else daemons.start_listener(location)
        )
        if compare_shell:
            changes += _apply_environment(location, say)
        for change in changes:
            say(f"{change[0].upper()}{change[1:]}.")
        # Only a warning: the program may be installed later, and its mail waits until then.
        for problem in missing_programs(config, location):
            say(f"Warning: {problem}")
        if config.dashboard.url:
            say(_describe_dashboard(config, location))

        if monitor:
            is_old = daemons.find_daemon(home, "monitor") in outdated
            if is_old:
                say("Restarting the supervisor on the code that is installed.")
            if changes or is_old or not was_running:
                daemons.stop_daemon(home, "monitor")
            if not daemons.find_daemon(home, "monitor"):
                daemons.start_monitor(location)
    if not was_running:
        say(f"{config.name} is up on the host {location.host}.")
    else:
        say("Applied the file." if changes else "Already up, and nothing has changed.")


def _stop_supervisor(location: Location, say: Say, announce_stop: AnnounceStop) -> None:
    if warning := announce_stop(location):
        say(f"Warning: {warning}")
    daemons.stop_daemon(location.home, "monitor")


def _set_host_down(connection: Connection, location: Location, is_down: bool = True) -> bool:
    """False if its name is another home's, whose sessions are not ours to end."""
    arguments = [location.host, location.home.identity(), is_down]
    return bool(call(connection, "set_host_down", arguments))


def _drain(location: Location, say: Say, was_interrupted: Callable[[], bool]) -> bool:
    """False if it was interrupted. Then the host boots sessions again."""
    with suppress(Unreachable), closing(connect(location.listen_url)) as connection:
        if _set_host_down(connection, location):
            drain_sessions(connection, location, say, was_interrupted)
            if was_interrupted():
                with location.home.lock("up"):
                    if daemons.find_daemon(location.home, "listener"):
                        _set_host_down(connection, location, False)
                        with suppress(Unreachable):
                            daemons.ask_listener(location.home, "catch up")
                        return False
    return True


def down(
    location: Location,
    say: Say,
    *,
    drain: bool,
    announce_stop: AnnounceStop,
    was_interrupted: Callable[[], bool] = lambda: False,
) -> bool:
    """False if the drain was interrupted, and the bus is still up."""
    home = location.home
    # Outside the lock, so that a plain `cw down` can cut the drain short.
    if drain and not _drain(location, say, was_interrupted):
        say(f"Interrupted. {home.path.name} stays up.")
        return False

    with home.lock("up"):
        try:
            with closing(connect(location.listen_url)) as connection:
                # First, so that the supervisor takes all that follows for a planned stop.
                is_ours = _set_host_down(connection, location)
                _stop_supervisor(location, say, announce_stop)
                ended = end_booted_sessions(connection, location) if is_ours else []
            was_up = daemons.stop_daemon(home, "listener")
        except Unreachable:
            _stop_supervisor(location, say, announce_stop)
            # First, since it may get the database back and take these endings for crashes.
            was_up = daemons.stop_daemon(home, "listener")
            notes = end_noted_sessions(location, lambda note: note.origin != "connect")
            ended = sorted(note.seat for note in notes)
        for helper in ("warm", "dashboard"):  # They can outlive a listener that crashed.
            daemons.kill_daemon(home, helper)
        home.clean_stop.unlink(missing_ok=True)  # so that the sessions count as interrupted
        if ended:
            say(f"Ended the sessions of {', '.join(ended)}. Their requests go on at `cw up`.")
        if leftovers := find_leftovers(location):
            end_leftovers(home, leftovers)
            say(describe_ended(leftovers))
        remove_unused_terminal_folders(location)
        was_up |= location.embedded and EmbeddedPostgres(home).stop()
        location.forget()
    say(f"{home.path.name} is down." if was_up else f"{home.path.name} was not up.")
    return True
