"""`cw show`."""

import click

from wakebus.base.amounts import spell_usd
from wakebus.cli.columns import SUMMARY_WIDTH, columns, mail_columns
from wakebus.cli.options import MAIL_ID, echo_json, json_option, with_bus
from wakebus.client.bus import Bus
from wakebus.client.history import MOST_CONSEQUENCES, consequences
from wakebus.client.rendering import render
from wakebus.client.timeline import Step, timeline


def _row(step: Step) -> tuple[str, ...]:
    if not step.reply or step.reply.text is None:
        return step.delay, step.event, "", step.note
    return step.delay, step.event, f"#{step.reply.id}", f"| {step.reply.summary(SUMMARY_WIDTH)}"


@click.command()
@click.argument("mail_id", metavar="ID", type=MAIL_ID)
@json_option
@with_bus
def show(bus: Bus, mail_id: int, as_json: bool) -> None:
    """Show the message ID, its timeline, the requests that it led to, and their cost.

    If it was sent to you, that marks it read.

    \b
    Example:
      cw show 12
    """
    mail, events = bus.show(mail_id)
    replies, led_to = consequences(bus.caller, mail_id)
    usage = bus.spending.of_request(mail_id)
    approvals = bus.approvals.of_requests([mail_id, *(it.request.id for it in led_to)])
    if as_json:
        requests = [it.request._asdict() | {"cause": it.cause} for it in led_to]
        story = {"events": events, "replies": replies, "led_to": requests}
        echo_json(mail._asdict() | story | {"usage": usage, "approvals": approvals})
        return
    # All indented, since only a message's header may start in the first column.
    lines = [f"Timeline, to {mail.recipient.replace('*', 'everyone')}"]
    lines += columns(map(_row, timeline(mail, events, replies, approvals)), state=1)
    if led_to:
        is_cut = len(led_to) == MOST_CONSEQUENCES
        lines += ["It led to" + f" (the first {MOST_CONSEQUENCES})" * is_cut]
        lines += mail_columns([it.request for it in led_to], [it.level for it in led_to])
    if any(usage):
        lines.append(
            f"Cost{', with all that it led to' * bool(led_to)}: {spell_usd(usage.usd)} at list "
            f"prices, for {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
        )
    click.echo("\n  ".join([render(mail), *lines]))
