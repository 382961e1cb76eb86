"""`cw approvals`, `cw approve` and `cw deny`."""

from datetime import UTC, datetime

import click

from wakebus.base.durations import spell_duration
from wakebus.base.errors import BadUsage
from wakebus.base.text import printable
from wakebus.cli.options import MAIL_ID, TAKES_TEXT, body_of, echo_json, json_option, with_bus
from wakebus.client.approvals import Approval, describe_input
from wakebus.client.bus import Bus

id_argument = click.argument("approval", metavar="ID", type=MAIL_ID)


def _describe(approval: Approval) -> str:
    if approval.decided_at:
        header = f"may use {approval.tool} {approval.state}, granted by {approval.decided_by}"
    else:
        header = f"asks to use {approval.tool}"
    age = (datetime.now(UTC) - (approval.decided_at or approval.asked_at)).total_seconds()
    lines = [f"Approval {approval.id}: {approval.seat} {header}, {spell_duration(max(age, 0))} ago"]
    if approval.task and not approval.decided_at:
        task = " ".join(printable(approval.task).split())
        lines.append(f"For request {', '.join(map(str, approval.requests))} | {task}")
    return "\n  ".join([*lines, *(f"  {line}" for line in describe_input(approval.input))])


@click.command()
@click.option("--grants", is_flag=True, help="List the grants that are in force instead.")
@click.option("--revoke", type=MAIL_ID, metavar="ID", help="End this grant.")
@json_option
@with_bus
def approvals(bus: Bus, grants: bool, revoke: int | None, as_json: bool) -> None:
    """List the tool calls that wait for your permission, each in full.

    \b
    Examples:
      cw approvals
      cw approvals --revoke 7
    """
    if revoke:
        if grants or as_json:
            raise BadUsage("--revoke goes with no other option.")
        bus.approvals.revoke(revoke)
        click.echo(f"Revoked grant {revoke}.")
        return
    found = bus.approvals.grants() if grants else bus.approvals.pending()
    if as_json:
        echo_json(found)
    elif not found:
        click.echo("No grant is in force." if grants else "Nothing waits for your permission.")
    else:
        advice = (
            "To end one, run: cw approvals --revoke ID"
            if grants
            else "Run `cw approve ID`, `cw approve ID --always` or `cw deny ID REASON`."
        )
        click.echo("\n\n".join([*map(_describe, found), advice]))


@click.command()
@id_argument
@click.option("--always", is_flag=True, help="Allow it whenever that seat makes this call.")
@with_bus
def approve(bus: Bus, approval: int, always: bool) -> None:
    """Allow exactly the tool call that was asked about, once. That wakes its agent.

    \b
    Example:
      cw approve 7
    """
    bus.approvals.approve(approval, always=always)
    until = f", until you run: cw approvals --revoke {approval}" if always else " once."
    click.echo(f"Approved {approval}{until}")


@click.command(context_settings=TAKES_TEXT)
@id_argument
@click.argument("reason", nargs=-1)
@with_bus
def deny(bus: Bus, approval: int, reason: tuple[str, ...]) -> None:
    """Refuse the tool call that was asked about. Its agent is woken, and gets REASON.

    \b
    Example:
      cw deny 7 "Use the staging database"
    """
    bus.approvals.deny(approval, body_of(" ".join(reason)))
    click.echo(f"Denied {approval}.")
