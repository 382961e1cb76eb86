"""`rfcgate hotfix`."""

from pathlib import Path
from typing import TextIO

import click

from rfcgate.cli.terminal import agent_option, example, finish, key_option, open_gate, say
lazy from rfcgate.cli.explanations import explain
lazy from rfcgate.enforce.check import check_proposal
lazy from rfcgate.enforce.hotfix import Selection, commit, propose, sign


@click.command(
    epilog=example(
        'rfcgate hotfix "no seat has woken since 02:10" -a -m "Reconnect after a failover"',
        "rfcgate hotfix --amend",
    )
)
@click.argument("reason", required=False)
@click.argument("paths", nargs=-1)
@click.option("--message", "-m", multiple=True, help="The commit's message. Default: the reason.")
@click.option("--file", "-F", type=click.File(encoding="utf-8-sig"), help="A file that holds it.")
@click.option("--all", "-a", "everything", is_flag=True, help="Commit every changed file.")
@click.option("--amend", is_flag=True, help="Sign the last commit.")
@key_option
@agent_option
def hotfix(
    reason: str | None,
    paths: tuple[str, ...],
    message: tuple[str, ...],
    file: TextIO | None,
    everything: bool,
    amend: bool,
    key: Path | None,
    agent: bool,
) -> None:
    """In an outage, commit a fix with your signature."""
    gate, selection = open_gate(), Selection(everything, paths, amend)
    text = file.read() if file else "\n\n".join(message)
    proposal, verdict = propose(gate, reason, text, selection)
    say(["Signing a hotfix of:", *(f"  {path}" for path in verdict.protected)])
    proposal = sign(gate, proposal, verdict.change or "", key, agent=agent)
    if (verdict := check_proposal(gate, proposal)).outcome == "refused":
        say(explain(verdict, gate.seat))
        finish(False)
    finish(commit(proposal.message, selection))


COMMANDS = (hotfix,)
