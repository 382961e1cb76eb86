"""`cw init` and `cw demo`."""

import re
import shutil
from importlib.resources import files
from pathlib import Path
from string import Template
from textwrap import indent

import click
import yaml

from wakebus import engines
from wakebus.base.errors import Refused
from wakebus.config import FILE_NAME
from wakebus.home.paths import data_folder, short_hash
from wakebus.sessions.worktrees import Wanted, choose_base, source_of
lazy from wakebus.demo.agents import take_turn
lazy from wakebus.demo.scenario import run_demo


def _free_name(folder: Path) -> str:
    """The folder's name, unless another project's bus has it."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.name).strip("_.-")[:50] or "team"
    return f"{name}-{short_hash(folder)[:4]}" if (data_folder() / name).exists() else name


def _can_have_worktrees(folder: Path) -> bool:
    try:
        choose_base(Wanted("SEAT", folder, None), source_of(folder))
    except Refused:
        return False
    return True


def _engine_seats(folder: Path) -> str:
    """A seat for each engine, commented out where its program is missing."""
    seats = []
    worktree = "worktree: true\n"
    if not _can_have_worktrees(folder):
        worktree = "# worktree: true  # once its dir is a git repository with a commit\n"
    for name in engines.names():
        engine = engines.load(name)
        seat = yaml.safe_dump(
            {"engine": name, **engine.editing}, default_flow_style=None, sort_keys=False
        )
        if not engine.editing:
            seat = f"engine: {name}  # it approves all of its own tool calls\n"
        margin = "  " if shutil.which(engine.program) else "  # "
        seats.append(indent(f"{name}:\n{indent(seat + worktree, '  ')}", margin))
    return "\n".join(seats)


@click.command()
def init() -> None:
    """Write a first wakebus.yaml in this folder.

    It has a seat that needs no model, and one for each coding agent that is installed.

    \b
    Example:
      cw init && cw up
    """
    path = Path.cwd() / FILE_NAME
    if path.exists():
        raise Refused(f"{path} already exists. Edit it, then run: cw up")
    template = (files("wakebus.config") / "templates" / FILE_NAME).read_text("utf-8")
    seats = _engine_seats(path.parent)
    text = Template(template).substitute(name=_free_name(path.parent), engines=seats)
    path.write_text(text.rstrip() + "\n", "utf-8")
    click.echo(f'Wrote {path}. Next:\n  cw up\n  cw handoff echo "Are you there?" --wait')


@click.command()
@click.option("--agent", type=click.Choice(["echo", "lead"]), help="Be one scripted agent.")
def demo(agent: str | None) -> None:
    """Run scripted agents on a throwaway bus: who wakes whom, a budget stop and an approval.

    It needs no model key, and leaves nothing running.

    \b
    Example:
      cw demo
    """
    if agent:
        take_turn(agent)
    else:
        run_demo(click.echo)
