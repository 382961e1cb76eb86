"""`cw init` and `cw demo`."""

import re
from importlib.resources import files
from pathlib import Path

import click

from wakebus.config import FILE_NAME
from wakebus.errors import Refused
from wakebus.home import data_folder, short_hash


def _free_name(folder: Path) -> str:
    """The folder's name, unless another project's bus has it."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.name).strip("_.-")[:50] or "team"
    return f"{name}-{short_hash(folder)[:4]}" if (data_folder() / name).exists() else name


@click.command()
def init() -> None:
    """Write a first wakebus.yaml in this folder, with a seat that needs no model.

    \b
    Example:
      cw init && cw up
    """
    path = Path.cwd() / FILE_NAME
    if path.exists():
        raise Refused(f"{path} already exists. Edit it, then run: cw up")
    template = (files("wakebus") / "templates" / FILE_NAME).read_text("utf-8")
    path.write_text(template.replace("$name", _free_name(path.parent)), "utf-8")
    click.echo(f'Wrote {path}. Next:\n  cw up\n  cw handoff echo "Are you there?" --wait')


@click.command()
@click.option("--agent", type=click.Choice(["echo", "lead"]), help="Be one scripted agent.")
def demo(agent: str | None) -> None:
    """Run scripted agents on a throwaway bus, and print who woke whom and how fast.

    It needs no model key, and leaves nothing running.

    \b
    Example:
      cw demo
    """
    if agent:
        from wakebus.demo_agents import take_turn

        take_turn(agent)
    else:
        from wakebus.demo import run_demo

        run_demo(click.echo)
