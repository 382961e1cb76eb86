"""Subcommands that write the policy, RFCs and signatures."""

import os
import re
import sys
from pathlib import Path

import click

from rfcgate.cli.terminal import example, open_gate, say

_KEY_FILE = click.Path(dir_okay=False, path_type=Path)


def _rfc_number(text: str) -> int:
    match = re.fullmatch(r"(?:.*/)?(?:rfc[- ]?|#)?([0-9]{1,9})(?:\W.*)?", text.strip(), re.I)
    if not match:
        raise ValueError(f"{text!r} is not an RFC's number, such as 7 or RFC-0007.")
    return int(match[1])


@click.command(epilog=example("rfcgate init --protect /listener/ '*.sql'"))
@click.option(
    "--protect", multiple=True, required=True, metavar="PATTERN", help="As in .gitignore."
)
@click.argument("more", nargs=-1, metavar="[PATTERN]...")
@click.option("--role", "roles", multiple=True, help="Default: lead-architect and co-founder.")
@click.option("--project", help="The name in signatures. Default: the folder's, made unique.")
def init(
    protect: tuple[str, ...], more: tuple[str, ...], roles: tuple[str, ...], project: str | None
) -> None:
    """Write the policy and the RFC template."""
    from rfcgate.authoring import writing
    from rfcgate.documents import layout
    from rfcgate.documents.policy import DEFAULT_ROLES

    roles = roles or DEFAULT_ROLES
    writing.init(open_gate(), [*protect, *more], roles, project)
    say([f"Wrote {layout.POLICY}. The gate is armed once every role has a key. Next:"])
    say([*(f"  rfcgate enroll {role} --name NAME" for role in roles), "  rfcgate install"])


@click.command(epilog=example("rfcgate enroll lead-architect --name architect"))
@click.argument("role")
@click.option("--name", required=True, help="The person who holds the key.")
@click.option("--key", type=_KEY_FILE, help="A public key. Default: make one with a passphrase.")
@click.option("--replace", is_flag=True, help="Drop this person's other keys.")
def enroll(role: str, name: str, key: Path | None, replace: bool) -> None:
    """Add a person's key to a role."""
    from rfcgate.authoring import writing
    from rfcgate.documents import layout
    from rfcgate.rules.checkout import head_ledger

    gate = open_gate()
    policy = writing.enroll(gate, role, name, key, replace)
    say([f"Enrolled {name} as {role} in {layout.POLICY}."])
    if head_ledger(gate).armed:
        say(["The keys in force must approve that. Next:", '  rfcgate new "Change keys" --policy'])
    elif policy.armed:
        say(["Committing it arms the gate, for good:", "  git add rfcs && git commit"])
    else:
        empty = [role for role, signers in policy.roles.items() if not signers]
        say(["Still needed:", *(f"  rfcgate enroll {role} --name NAME" for role in empty)])


@click.command(
    epilog=example(
        'rfcgate new "Batch the wakes" --scope /listener/',
        'rfcgate new "Why the listener stalled" --retro 1a2b3c4',
    )
)
@click.argument("title")
@click.option("--scope", multiple=True, metavar="PATTERN", help="Paths that it may change.")
@click.option("--retro", multiple=True, metavar="COMMIT", help="A hotfix that it accounts for.")
@click.option("--policy", is_flag=True, help="Pin the edited policy, so that it can take effect.")
@click.option("--expires", default="30d", show_default=True, help="Days from now, or YYYY-MM-DD.")
def new(
    title: str, scope: tuple[str, ...], retro: tuple[str, ...], policy: bool, expires: str
) -> None:
    """Start an RFC from the template, and print its path."""
    from rfcgate.authoring import writing

    file = writing.new(open_gate(), title, [*scope], [*retro], policy, expires)
    say([os.path.relpath(file)])


@click.command(epilog=example("rfcgate approve 7", "rfcgate approve 7 --key ~/.ssh/approvals"))
@click.argument("number", type=_rfc_number)
@click.option("--key", type=_KEY_FILE, help="Default: the key that `enroll` made.")
@click.option("--agent", is_flag=True, help="Sign through ssh-agent.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation on a terminal.")
def approve(number: int, key: Path | None, agent: bool, yes: bool) -> None:
    """Show an RFC and sign it for your role."""
    from rfcgate.authoring import writing
    from rfcgate.rules.debt import format_time, moment

    gate = open_gate()
    signing = writing.prepare_approval(gate, number, key)
    rfc = signing.rfc
    expired = " (already past)" if gate.now >= rfc.expires else ""
    summary = {
        "project": signing.policy.project,
        "scope": ", ".join(rfc.scope) or "no paths",
        "settles": ", ".join(rfc.retro),
        "policy": "changes as shown above" if rfc.policy else "",
        "expires": format_time(moment(rfc.expires)) + expired,
        "digest": rfc.digest,
    }
    say((signing.text + "\n" + signing.policy_diff).split("\n"))
    say([f"Signing RFC {number}, {rfc.title}, as {signing.role} ({signing.signer.name})"])
    say(f"  {label:<8} {value}" for label, value in summary.items() if value)
    if sys.stdin.isatty() and not yes:
        click.confirm("Sign it?", abort=True)
    path = writing.approve(gate, signing, agent=agent)
    missing = gate.store(None).approval(rfc, signing.policy).missing
    standing = f"It still needs {' and '.join(missing)}." if missing else "It is approved."
    say([f"Wrote {path}. {standing} Next: git add rfcs"])


@click.command(epilog=example("rfcgate close 7"))
@click.argument("number", type=_rfc_number)
def close(number: int) -> None:
    """End an RFC's authority, for good."""
    from rfcgate.authoring import writing

    path = writing.close(open_gate(), number)
    say([f"Wrote {path}. Once that is committed, nothing later can cite RFC {number}."])


COMMANDS = (init, enroll, new, approve, close)
