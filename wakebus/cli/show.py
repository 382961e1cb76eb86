"""`cw show`."""

import click

from wakebus.base.amounts import spell_usd
from wakebus.base.durations import spell_duration
from wakebus.base.text import printable
from wakebus.cli.columns import SUMMARY_WIDTH, columns, mail_columns
from wakebus.cli.options import MAIL_ID, echo_json, json_option, with_bus
from wakebus.client.bus import Bus
from wakebus.client.history import MOST_CONSEQUENCES
from wakebus.client.rendering import render
from wakebus.client.tasks import SessionInfo, TaskTree, task_tree
from wakebus.client.timeline import Step, timeline

ROWS = 20


def _row(step: Step) -> tuple[str, ...]:
    if not step.reply or step.reply.text is None:
        return step.delay, step.event, "", step.note
    return step.delay, step.event, f"#{step.reply.id}", f"| {step.reply.summary(SUMMARY_WIDTH)}"


def _session_row(it: SessionInfo, requests: list[int]) -> tuple[str, ...]:
    state = "running"
    if it.ended_at:
        state = f"ran {spell_duration((it.ended_at - it.started_at).total_seconds())}"
        state += f", exit status {it.exit_status}" * bool(it.exit_status)
    logs = f"cw logs {it.seat} --session {it.id}" if it.origin == "boot" else "connected"
    return (
        it.seat,
        ", ".join(f"#{request}" for request in requests[:5]),
        state,
        f"on {it.host}",
        logs,
    )


def _session_lines(mail_id: int, tree: TaskTree) -> list[str]:
    worked_on: dict[SessionInfo, list[int]] = {session: [mail_id] for session in tree.sessions}
    for branch in tree.branches:
        for session in branch.sessions:
            worked_on.setdefault(session, []).append(branch.request.id)
    rows = [_session_row(*pair) for pair in sorted(worked_on.items())]
    title = "Sessions" + f" (the last {ROWS} of {len(rows)})" * (len(rows) > ROWS)
    return [title, *columns(rows[-ROWS:])] if rows else []


@click.command()
@click.argument("mail_id", metavar="ID", type=MAIL_ID)
@json_option
@with_bus
def show(bus: Bus, mail_id: int, as_json: bool) -> None:
    """Show the message ID, its timeline, what it led to, and the sessions, commits and cost.

    If it was sent to you, that marks it read.

    \b
    Example:
      cw show 12
    """
    mail, events = bus.show(mail_id)
    tree = task_tree(bus, mail_id)
    replies, led_to = tree.replies, tree.branches
    usage = bus.spending.of_request(mail_id)
    approvals = bus.approvals.of_requests([mail_id, *(it.request.id for it in led_to)])
    if as_json:
        requests = [
            it.request._asdict() | {"cause": it.cause, "usd": it.usd, "sessions": it.sessions}
            for it in led_to
        ]
        story = {"events": events, "replies": replies, "led_to": requests}
        story |= {"sessions": tree.sessions, "commits": tree.commits}
        echo_json(mail._asdict() | story | {"usage": usage, "approvals": approvals})
        return
    # All indented, since only a message's header may start in the first column.
    lines = [f"Timeline, to {mail.recipient.replace('*', 'everyone')}"]
    lines += columns(map(_row, timeline(mail, events, replies, approvals)), state=1)
    if led_to:
        is_cut = len(led_to) == MOST_CONSEQUENCES
        lines += ["It led to" + f" (the first {MOST_CONSEQUENCES})" * is_cut]
        lines += mail_columns([it.request for it in led_to], [it.level for it in led_to])
    lines += _session_lines(mail_id, tree)
    if commits := tree.commits:
        lines.append("Commits" + f" (the last {ROWS} of {len(commits)})" * (len(commits) > ROWS))
        lines += columns(
            (it.sha[:12], printable(it.branch), f"| {printable(it.subject)}")
            for it in commits[-ROWS:]
        )
    if any(usage):
        lines.append(
            f"Cost{', with all that it led to' * bool(led_to)}: {spell_usd(usage.usd)} at list "
            f"prices, for {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
        )
    click.echo("\n  ".join([render(mail), *lines]))
