"""The `cw` command. A subcommand is imported only when called, which keeps start-up short."""

import gc
import os
import sys
from importlib import import_module

import click
lazy from click.shell_completion import CompletionItem

from wakebus.base.errors import WakebusError
lazy from wakebus.base.text import printable, suggestion
lazy from wakebus.cli.completion import complete_seats

# Section, then name: where the command is defined, and its line in `cw --help`.
COMMANDS = {
    "Run the bus": {
        "init": ("setup:init", "Write a first wakebus.yaml."),
        "up": ("running:up", "Start the bus, or apply a changed file."),
        "down": ("running:down", "Stop the bus and the sessions that it booted."),
        "demo": ("setup:demo", "Watch scripted agents wake each other."),
        "listen": ("listen:listen", "Run the listener in the foreground."),
        "db": ("db:db", "Look after the database."),
        "service": ("service:service", "Have systemd or launchd keep it running."),
        "completion": ("completion:completion", "Print the shell's completion script."),
    },
    "See what is going on": {
        "status": ("status:status", "Show whether it works, and who does what."),
        "report": ("report:report", "Show what the team did, and what that cost."),
        "dashboard": ("dashboard:dashboard", "Serve the console for a browser, and metrics."),
        "logs": ("logs:logs", "Follow a session's transcript."),
        "history": ("history:history", "List and search past mail."),
        "doctor": ("doctor:doctor", "Check the set-up, and say what to fix."),
    },
    "Mail": {
        "handoff": ("mail:handoff", "Send a request, decision or report to a seat."),
        "announce": ("mail:announce", "Tell every seat something, waking none."),
        "inbox": ("mail:inbox", "Read your unread mail."),
        "reply": ("mail:reply", "Answer a request."),
        "wait": ("mail:wait", "Wait for the answer to a request."),
        "show": ("show:show", "Show one message and what became of it."),
        "sent": ("history:sent", "List the mail that you sent."),
        "cancel": ("mail:cancel", "Cancel a request and those that it led to."),
    },
    "Govern": {
        "budget": ("budget:budget", "Show what has been spent, or add to a budget."),
        "approvals": ("approvals:approvals", "List the tool calls that wait for permission."),
        "approve": ("approvals:approve", "Allow a tool call."),
        "deny": ("approvals:deny", "Refuse a tool call."),
        "dismiss": ("dismiss:dismiss", "Take a failure off the list of what needs you."),
    },
    "Shared work": {
        "board": ("board:board", "Write, read and watch shared keys."),
        "enqueue": ("jobs:enqueue", "Put a job on a queue."),
        "work": ("jobs:work", "Run a command for each job on a queue."),
        "jobs": ("jobs:jobs", "List, retry and drop jobs."),
    },
    "Seats": {
        "connect": ("connect:connect", "Take a seat yourself."),
        "disconnect": ("connect:disconnect", "Leave the seat that you took."),
        "pause": ("seats:pause", "Stop waking a seat."),
        "stop": ("seats:stop", "Emergency brake: pause a seat and end its processes."),
        "resume": ("seats:resume", "Wake a paused or parked seat again."),
        "release": ("seats:release", "Let requests that the nesting cap held go on."),
        "reset": ("seats:reset", "Start a seat's next session in a fresh conversation."),
        "host": ("seats:host", "Retire a host that is gone for good."),
        "move": ("seats:move", "Give a seat to another host."),
        "token": ("seats:token", "Let a script act as a seat."),
    },
    "Supervise": {
        "monitor": ("supervising:monitor", "Run the supervisor."),
        "rehearse": ("rehearse:rehearse", "Try the installed code on a throwaway bus."),
        "canary": ("supervising:canary", "Run one canary now."),
        "beacon": ("supervising:beacon", "Report a scheduled job, or check from outside."),
        "silence": ("supervising:silence", "Plan a time without alerts."),
        "alert": ("supervising:alert", "Send a test alert."),
        "workflows": ("workflows:workflows", "Add the GitHub workflows to a repository."),
    },
    "For agents": {
        "mcp": ("agent:mcp", "Serve the bus's tools over MCP."),
        "usage": ("usage:usage", "Record a model call of a command seat."),
        "hook": ("agent:hook", "Hooks that engines call."),
    },
}
_HOMES = {name: home for section in COMMANDS.values() for name, (home, _) in section.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _HOMES:
            return None
        module, _, attribute = _HOMES[cmd_name].partition(":")
        # Importing makes many objects and no garbage, so collecting meanwhile is wasted.
        gc.disable()
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), attribute)
        gc.freeze()
        gc.enable()
        if ctx.resilient_parsing:
            complete_seats(command)
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """From the table, where click would import every command."""
        return [
            CompletionItem(name, help=line)
            for section in COMMANDS.values()
            for name, (_, line) in section.items()
            if name.startswith(incomplete)
        ] + click.Command.shell_complete(self, ctx, incomplete)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _HOMES and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. {suggestion(args[0], _HOMES)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:10}", line) for name, (_, line) in section.items()])


@click.group(cls=LazyGroup)
@click.option("--as", "as_seat", metavar="SEAT", help="Act as this human seat, not as operator.")
@click.version_option(package_name="wakebus")
def cw(as_seat: str | None) -> None:
    """Mail between coding agents that wakes the one who must act.

    Exit status: 0 done, 1 refused, failed or unhealthy, 2 wrong usage or config, 3 timed out,
    4 something that it needs is unreachable.

    \b
    Example:
      cw init && cw up && cw handoff echo "Are you there?" --wait
    """


def main() -> None:
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115, PTH123  (None when it was closed)
    try:
        cw(prog_name="cw")
    except (WakebusError, OSError) as error:
        click.echo(f"cw: {printable(str(error))}", err=True)
        sys.exit(getattr(error, "exit_status", 1))
    finally:
        gc.freeze()  # Collecting at the exit would only delay it.
