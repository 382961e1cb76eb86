"""`cw completion`, and completing seats' names."""

import click
from click.shell_completion import CompletionItem, get_completion_class

from wakebus.base.errors import WakebusError
lazy from rfcgate.cli import main as rfcgate
lazy from wakebus.config.reading import read_config
lazy from wakebus.home.location import require_config


class SeatName(click.types.StringParamType):
    """From the file, so that a key press never waits for a database."""

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        try:
            names = {"operator", *read_config(require_config()).seats}
        except WakebusError:
            return []
        return [CompletionItem(name) for name in sorted(names) if name.startswith(incomplete)]


def complete_seats(command: click.Command) -> None:
    for parameter in command.params:
        if parameter.name == "seat" or parameter.metavar == "SEAT":
            parameter.type = SeatName()
    for subcommand in getattr(command, "commands", {}).values():
        complete_seats(subcommand)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes the commands, options and seats of cw and rfcgate.

    \b
    Examples, for the shell's start-up file:
      eval "$(cw completion bash)"
      eval "$(cw completion zsh)"
      cw completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer
    programs = {
        "cw": click.get_current_context().find_root().command,
        "rfcgate": rfcgate,
    }
    for name, command in programs.items():
        click.echo(completer(command, {}, name, f"_{name.upper()}_COMPLETE").source())
