"""`cw workflows`."""

import subprocess
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import click

from wakebus.base.errors import BadUsage, Refused

WORKFLOWS = {"beacon": ["wakebus-beacon.yml"], "gate": ["rfcgate.yml", "rfcgate-audit.yml"]}

names_argument = click.argument("names", nargs=-1, type=click.Choice(list(WORKFLOWS)))


def _chosen(names: tuple[str, ...]) -> Iterator[tuple[Path, bytes]]:
    """Each file's place in the current repository, and what it should hold."""
    found = subprocess.run(["git", "rev-parse", "--show-toplevel"], capture_output=True, text=True)
    if found.returncode:
        raise BadUsage("Run this inside the git repository that is to have the workflows.")
    folder = Path(found.stdout.removesuffix("\n"), ".github", "workflows")
    for name in dict.fromkeys(names or WORKFLOWS):
        for file in WORKFLOWS[name]:
            yield folder / file, (files("wakebus.hooks") / file).read_bytes()


@click.group()
def workflows() -> None:
    """The GitHub Actions workflows: `beacon` notices a host that has gone, and `gate` enforces
    the RFC gate on pull requests and audits it.

    \b
    Example:
      cw workflows add
    """


@workflows.command()
@names_argument
@click.option("--force", is_flag=True, help="Replace a file that differs.")
def add(names: tuple[str, ...], force: bool) -> None:
    """Add both workflows, or the one that you name, to this repository.

    \b
    Example:
      cw workflows add beacon
    """
    kept = []
    for path, text in _chosen(names):
        if path.exists() and path.read_bytes() == text:
            click.echo(f"Up to date: {path}")
        elif path.exists() and not force:
            kept.append(path.name)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # so that a link is not written through
            path.write_bytes(text)
            click.echo(f"Wrote {path}")
    if kept:
        raise Refused(f"Kept your own {' and '.join(kept)}. To replace what differs, add --force.")
    click.echo(
        "Commit and push them, and tell them what to install:\n"
        "  gh variable set WAKEBUS_SOURCE --body git+https://github.com/OWNER/wakebus@COMMIT"
    )
    if "gate" in (names or WORKFLOWS):
        click.echo(
            "In a public repository, GitHub blocks the gate's trigger until an admin allows it:\n"
            "  under Settings, Policies, allow pull_request_target and the other events you use\n"
            "Then require the `rfcgate` check in a ruleset for the default branch."
        )


@workflows.command()
@names_argument
def remove(names: tuple[str, ...]) -> None:
    """Remove both workflows, or the one that you name. A file that you edited stays.

    \b
    Example:
      cw workflows remove gate
    """
    present = [(path, text) for path, text in _chosen(names) if path.exists()]
    for path, text in present:
        if path.read_bytes() == text:
            path.unlink()
            click.echo(f"Removed {path}")
        else:
            click.echo(f"Kept {path}, since it differs from what `cw workflows add` writes.")
    if not present:
        click.echo("There is none to remove.")
