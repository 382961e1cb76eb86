"""`cw up` and `cw down`."""

import sys

import click

from wakebus.base.python_command import python_module
from wakebus.cli.progress import progress
from wakebus.home.location import load_config, locate
from wakebus.home.session_notes import refuse_inside_session
from wakebus.host import uninterrupted
lazy from wakebus.cli.rehearse import require_rehearsal
lazy from wakebus.engines.diagnosis import billing_warnings
lazy from wakebus.host import lifecycle
lazy from wakebus.supervisor.silence import announce_stop

_INTERRUPTED = 130


def _say(line: str) -> None:
    print(line, flush=True)  # through sys.stdout, so that the spinner does not overwrite it


@click.command()
@click.option("--no-monitor", is_flag=True, help="Do not start the supervisor.")
@click.option("--restart", is_flag=True, help="Restart the listener. Sessions go on.")
@click.option("--force", is_flag=True, help="Switch to new code without a rehearsal.")
def up(no_monitor: bool, restart: bool, force: bool) -> None:
    """Start the bus in the background, or apply a changed wakebus.yaml to a running one.

    New sessions get this shell's environment. It returns once mail would wake a seat. New code
    replaces a running listener only once it has passed the rehearsal.

    \b
    Example:
      cw up
    """
    refuse_inside_session()
    config, location = load_config()
    with progress("Starting") as show:

        def rehearse_first() -> None:
            if config.supervisor.rehearsal.enabled and not force:
                _say("The code has changed, so it is rehearsed first.")
                require_rehearsal(config, location, show)
                show("Starting")

        lifecycle.up(
            *(config, location, _say),
            monitor=not no_monitor,
            restart=restart,
            before_new_code=rehearse_first,
        )
    for warning in billing_warnings(config, location):
        _say(warning)


@click.command()
@click.option("--drain", is_flag=True, help="Boot nothing new, and let running sessions finish.")
@click.option("--as-worker", is_flag=True, hidden=True)
def down(drain: bool, as_worker: bool) -> None:
    """Stop the bus on this host, and end the sessions that it booted and what they left running.

    Their requests go on at the next `cw up`. Interrupting a drain leaves the bus up.

    \b
    Example:
      cw down --drain
    """
    if not as_worker:
        argv = python_module("wakebus", "down", "--as-worker", *["--drain"] * drain)
        with progress("Stopping"):
            sys.exit(uninterrupted.run_worker(argv, _say))

    refuse_inside_session()
    is_down = lifecycle.down(
        locate(),
        uninterrupted.tell_command,
        drain=drain,
        announce_stop=announce_stop,
        was_interrupted=uninterrupted.watch_for_interruption(),
    )
    sys.exit(0 if is_down else _INTERRUPTED)
