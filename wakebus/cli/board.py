"""`cw board`."""

import sys

import click

from wakebus.base.errors import Refused
from wakebus.base.text import printable, quoted, read_body
from wakebus.cli.options import TAKES_TEXT, body_of, echo_json, json_option, with_bus
from wakebus.client.board import Written, value_name
from wakebus.client.bus import Bus

VERSION = click.IntRange(0, 2**63 - 1)

if_version_option = click.option(
    "--if-version", type=VERSION, metavar="N", help="Only if it is still at N. 0: has no value."
)


def _echo_written(verb: str, written: Written, as_json: bool) -> None:
    if as_json:
        echo_json(written)
    else:
        told = f"{written.watchers} watcher{'' if written.watchers == 1 else 's'}"
        click.echo(f"{verb} {written.key}, now at version {written.version}, and told {told}.")


@click.group()
def board() -> None:
    """Shared keys. A write wakes the seats that watch the key.

    \b
    Example:
      cw board set build/status green && cw board get build/status
    """


@board.command("set", context_settings=TAKES_TEXT)
@click.argument("key")
@click.argument("text")
@if_version_option
@json_option
@with_bus
def set_(bus: Bus, key: str, text: str, if_version: int | None, as_json: bool) -> None:
    """Write KEY, and wake its watchers. With - the text is standard input.

    \b
    Example:
      cw board set plan - --if-version 3 < plan.md
    """
    value = read_body(sys.stdin.buffer, value_name(key)) if text == "-" else body_of(text)
    _echo_written("Wrote", bus.board.set(key, value, if_version=if_version), as_json)


@board.command()
@click.argument("key")
@json_option
@with_bus
def get(bus: Bus, key: str, as_json: bool) -> None:
    """Print KEY's value, and mark your mail about it read. Exits 1 if it has none.

    Control characters are spelled out. --json gives the exact text.

    \b
    Example:
      cw board get plan
    """
    entry = bus.board.get(key)
    note = entry.note if entry.error is None else f"{entry.note}\n{quoted(entry.error)}"
    if as_json:
        echo_json(entry)
    if entry.value is None:
        raise Refused(note)
    if not as_json:
        click.echo(printable(entry.value).removesuffix("\n"))
        if entry.error is not None or entry.promised_by:
            click.echo(note, err=True)


@board.command("list")
@click.argument("prefix", default="")
@json_option
@with_bus
def list_(bus: Bus, prefix: str, as_json: bool) -> None:
    """List the keys that have a value, a promise or a watcher.

    \b
    Example:
      cw board list build/
    """
    items = bus.board.list(prefix)
    if as_json:
        echo_json(items)
    else:
        width = min(max((len(item.key) for item in items), default=0), 40)
        click.echo("\n".join(f"{item.key:{width}}  {item.note}" for item in items) or "No keys.")


@board.command()
@click.argument("key")
@click.option("--limit", type=click.IntRange(1, 100), default=20, help="At most this many.")
@click.option("--before", type=VERSION, metavar="N", help="Only versions older than N.")
@json_option
@with_bus
def history(bus: Bus, key: str, limit: int, before: int | None, as_json: bool) -> None:
    """Print KEY's versions, newest first.

    \b
    Example:
      cw board history plan --limit 5
    """
    versions = bus.board.history(key, limit, before=before)
    if as_json:
        echo_json(versions)
    else:
        click.echo("\n\n".join(version.describe() for version in versions) or "No versions.")


@board.command()
@click.argument("key")
@if_version_option
@json_option
@with_bus
def delete(bus: Bus, key: str, if_version: int | None, as_json: bool) -> None:
    """Delete KEY, and wake its watchers. Its history is kept.

    \b
    Example:
      cw board delete plan
    """
    _echo_written("Deleted", bus.board.delete(key, if_version=if_version), as_json)


@board.command()
@click.argument("key")
@json_option
@with_bus
def watch(bus: Bus, key: str, as_json: bool) -> None:
    """Be woken whenever someone else writes KEY or KEY.error. Returns at once.

    \b
    Example:
      cw board watch build/status
    """
    entry = bus.board.watch(key)
    if as_json:
        echo_json(entry._asdict() | {"note": entry.note})
    else:
        click.echo(f"Watching {key}. {entry.note}")


@board.command()
@click.argument("key")
@json_option
@with_bus
def unwatch(bus: Bus, key: str, as_json: bool) -> None:
    """Stop watching KEY.

    \b
    Example:
      cw board unwatch build/status
    """
    was_watching = bus.board.unwatch(key)
    if as_json:
        echo_json({"key": key, "was_watching": was_watching})
    else:
        click.echo(f"{'Stopped' if was_watching else 'You were not'} watching {key}.")


@board.command()
@click.argument("key")
@json_option
@with_bus
def promise(bus: Bus, key: str, as_json: bool) -> None:
    """Promise to write KEY. If your session ends first, its watchers are woken with KEY.error.

    \b
    Example:
      cw board promise report && ./measure.sh | cw board set report -
    """
    entry = bus.board.promise(key)
    if as_json:
        echo_json(entry)
    else:
        click.echo(f"Promised {key}. Write it, or give up with: cw board set {key}.error REASON")
