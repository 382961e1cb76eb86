"""Subcommands that write the policy and RFCs."""

import os
from pathlib import Path

import click

from rfcgate.cli.terminal import KEY_FILE, RfcName, example, open_gate, rfc_argument, say
lazy from rfcgate.authoring import drafting, enrolment
lazy from rfcgate.documents import layout
lazy from rfcgate.documents.keys import signs_without_asking
lazy from rfcgate.documents.policy import DEFAULT_ROLES
lazy from rfcgate.rules.checkout import head_ledger
lazy from rfcgate.rules.gaps import idle_patterns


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
    roles = roles or DEFAULT_ROLES
    gate = open_gate()
    policy = enrolment.init(gate, [*protect, *more], roles, project)
    say(f"Note: {note}" for note in idle_patterns(policy, gate.repository.files(None)))
    say([f"Wrote {layout.POLICY}. The gate is armed once every role has a key. Next:"])
    say([*(f"  rfcgate enroll {role} --name NAME" for role in roles), "  rfcgate install"])


@click.command(epilog=example("rfcgate enroll lead-architect --name architect"))
@click.argument("role")
@click.option("--name", required=True, help="The person who holds the key.")
@click.option("--key", type=KEY_FILE, help="A public key. Default: make one with a passphrase.")
@click.option(
    "--replace", is_flag=True, help="Drop this person's other keys. With no --key, make a new one."
)
def enroll(role: str, name: str, key: Path | None, replace: bool) -> None:
    """Add a person's key to a role."""
    gate = open_gate()
    policy, key = enrolment.enroll(gate, role, name, key, replace)
    say([f"Enrolled {name} as {role} in {layout.POLICY}, with the key {key}."])
    if signs_without_asking(key):
        private = str(key).removesuffix(".pub")
        say(["Note: that key has no passphrase, so any program of yours can approve with it."])
        say([f"  Give it one: ssh-keygen -p -f {private}"])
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
    file = drafting.new(open_gate(), title, [*scope], [*retro], policy, expires)
    say([os.path.relpath(file)])


@click.command(epilog=example("rfcgate renumber rfcs/0007-batch-the-wakes.md"))
@rfc_argument
def renumber(rfc: RfcName) -> None:
    """Give an RFC a free number, when another has the same."""
    path = drafting.renumber(open_gate(), *rfc)
    say([f"It is now {path}, and needs fresh signatures. Next: git add rfcs"])
    say([f"Reword any commit that cites it as RFC {rfc.number}."])


@click.command(epilog=example("rfcgate close 7"))
@rfc_argument
def close(rfc: RfcName) -> None:
    """End an RFC's authority, for good."""
    path = drafting.close(open_gate(), rfc.number)
    say([f"Wrote {path}. Once that is committed, nothing later can cite RFC {rfc.number}."])


COMMANDS = (init, enroll, new, renumber, close)
