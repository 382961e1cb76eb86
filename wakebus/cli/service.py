"""`cw service`."""

import sys

import click

from wakebus.engines.diagnosis import billing_warnings
from wakebus.home.location import load_config, locate
from wakebus.home.session_notes import refuse_inside_session
from wakebus.host import daemons, lifecycle
from wakebus.host.services import Installation, installing
from wakebus.host.services.managers import MANAGERS

manager_option = click.option(
    "--manager",
    type=click.Choice(list(MANAGERS)),
    default="launchd" if sys.platform == "darwin" else "systemd",
    show_default=True,
    help="The service manager.",
)
scheduled_option = click.option(
    "--scheduled", is_flag=True, help="Run the supervisor every 5 minutes, not all the time."
)


@click.group()
def service() -> None:
    """Have systemd or launchd keep the listener and the supervisor running.

    \b
    Example:
      cw service install
    """


@service.command("print")
@manager_option
@scheduled_option
def print_units(manager: str, scheduled: bool) -> None:
    """Print the files that `install` would write. They hold no secret.

    \b
    Example:
      cw service print --manager launchd --scheduled
    """
    files = MANAGERS[manager](load_config()[1].home, scheduled).files()
    click.echo("\n".join(f"# {path}\n{text}" for path, text in files.items()), nl=False)


@service.command()
@manager_option
@scheduled_option
@click.option(
    "--env", "variables", metavar="NAME", multiple=True, help="Also give them this secret."
)
def install(manager: str, scheduled: bool, variables: tuple[str, ...]) -> None:
    """Install the services for your user, and bring the bus up under them. Sessions go on.

    From then on, `cw up` and `cw down` start and stop the services.

    \b
    Example:
      cw service install --env ANTHROPIC_API_KEY
    """
    refuse_inside_session()
    config, location = load_config()
    installed = installing.plan(location, manager, scheduled=scheduled, variables=variables)
    # Whatever is wrong with the file or the database shows before anything is stopped.
    lifecycle.up(config, location, lambda _: None, monitor=False, restart=False)
    installing.install(location.home, installed)
    for path in installed.files:
        click.echo(f"Wrote {path}")
    click.echo(f"Saved the environment in the private file {Installation.path(location.home)}")
    for name in installing.left_out(installed, location):
        click.echo(f"Agents will not get {name}. If they need it: cw service install --env {name}")
    if kept := installing.no_longer_set(installed, location):
        click.echo(
            f"Agents still get {', '.join(kept)}, saved by an earlier install. "
            "To start afresh, first run: cw service uninstall"
        )
    lifecycle.up(config, location, click.echo, monitor=True, restart=False, compare_shell=False)
    for warning in billing_warnings(config, location):
        click.echo(warning)
    if manager == "systemd":
        click.echo("To keep it up while you are logged out, run: loginctl enable-linger")


@service.command()
def uninstall() -> None:
    """Remove the services. A bus that is up stays up, as `cw up` would have started it.

    \b
    Example:
      cw service uninstall
    """
    refuse_inside_session()
    home = locate().home
    if not Installation.of(home):
        click.echo("No services are installed.")
        return
    applied = load_config() if daemons.find_daemon(home, "listener") else None
    for path in installing.uninstall(home):
        click.echo(f"Kept {path}, since it has been edited.")
    click.echo("Removed the services.")
    if applied:
        lifecycle.up(*applied, click.echo, monitor=True, restart=False)
