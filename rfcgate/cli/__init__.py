"""The `rfcgate` command. Each subcommand imports what it needs when it runs, to start quickly."""

import gc
from typing import Any

import click

from rfcgate.cli import authoring, deciding, enforcing, hotfix, reporting
from rfcgate.cli.terminal import example, say
from rfcgate.errors import GateError


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # A hook run is mostly imports. Garbage collection during them, and again at exit,
        # would take longer than the check itself.
        gc.set_threshold(100_000)
        try:
            return super().__call__(*args, **kwargs)
        finally:
            gc.freeze()

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GateError as error:
            say(f"rfcgate: {error}".splitlines(), err=True)
            ctx.exit(error.exit_status)
        except BrokenPipeError:
            raise  # click ends quietly on it.
        except OSError as error:
            say([f"rfcgate: {error}"], err=True)
            ctx.exit(1)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=example(
        "rfcgate init --protect /listener/",
        'rfcgate new "Batch the wakes" --scope /listener/',
        "rfcgate approve 1",
        'git commit -m "Batch the wakes" -m "RFC: 1"',
    ),
)
@click.version_option(package_name="wakebus")
def main() -> None:
    """Protected paths change only under an RFC that two people have signed.

    Exit status: 0 done, 1 refused or unhealthy, 2 wrong usage or a malformed file,
    4 git or ssh-keygen is missing.
    """


for _module in (authoring, deciding, enforcing, hotfix, reporting):
    for _command in _module.COMMANDS:
        main.add_command(_command)
