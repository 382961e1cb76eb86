"""`cw enqueue`, `cw work` and `cw jobs`."""

import codecs
import io
import math
import os
import sys
from datetime import timedelta
from typing import Any, BinaryIO, get_args

import click

from wakebus.base.errors import BadUsage, Refused
from wakebus.base.text import BODY_LIMIT, checked_body, printable, quoted
from wakebus.cli.columns import SUMMARY_WIDTH, columns
from wakebus.cli.options import (
    TAKES_TEXT,
    body_of,
    duration_option,
    echo_json,
    json_option,
    with_bus,
)
from wakebus.client.bus import Bus
from wakebus.client.jobs.queues import ENQUEUE_CHARACTERS, ENQUEUE_LIMIT
from wakebus.client.jobs.records import JobInfo, JobState, QueueInfo
lazy from wakebus.client.jobs.command import JobCommand

JOB_ID = click.IntRange(1, 2**63 - 1)
_BLANK_LINES_LIMIT = 1 << 20  # so that an endless stream of them is refused too


def _count(number: int) -> str:
    return f"{number} job{'' if number == 1 else 's'}"


def _read_lines(stream: BinaryIO) -> list[str]:
    """The lines that are not blank. Reads no further than the limits of one enqueue."""
    bodies: list[str] = []
    number = characters = blanks = 0
    while data := stream.readline(BODY_LIMIT + len(codecs.BOM_UTF8 + b"\r\n")):
        number += 1
        data = data.removeprefix(codecs.BOM_UTF8) if number == 1 else data
        line = checked_body(data.removesuffix(b"\n").removesuffix(b"\r"), f"Line {number}")
        characters += len(line)
        if line.strip():
            bodies.append(line)
        else:
            blanks += 1
        if len(bodies) > ENQUEUE_LIMIT or characters > ENQUEUE_CHARACTERS:
            raise Refused(
                f"One enqueue takes up to {ENQUEUE_LIMIT:,} jobs and 64 Mi characters, and line "
                f"{number:,} is past that. Nothing was added. Split the input, as `split -l` does."
            )
        if blanks > _BLANK_LINES_LIMIT:
            raise Refused(f"The input has over {_BLANK_LINES_LIMIT:,} blank lines.")
    return bodies


@click.command(context_settings=TAKES_TEXT)
@click.argument("queue")
@click.argument("text")
@click.option("--lines", is_flag=True, help="Add a job for each line that is not blank.")
@json_option
@with_bus
def enqueue(bus: Bus, queue: str, text: str, lines: bool, as_json: bool) -> None:
    """Put a job on QUEUE, for one worker to do. With - the text is standard input.

    \b
    Examples:
      cw enqueue renders scene-12.blend
      ls *.blend | cw enqueue renders - --lines
    """
    if lines:
        stream = sys.stdin.buffer if text == "-" else io.BytesIO(os.fsencode(body_of(text)))
        ids = bus.enqueue(queue, *_read_lines(stream))
    else:
        ids = bus.enqueue(queue, body_of(text))
    if as_json:
        echo_json({"ids": ids} if lines else {"id": ids[0]})
    else:
        click.echo(f"Put {_count(len(ids)) if lines else f'job {ids[0]}'} on {queue}.")


@click.command()
@click.argument("queue")
@click.argument("command", nargs=-1, required=True)
@click.option("--attempts", type=click.IntRange(1, 1000), help="Per job. Default: 5.")
@duration_option("--backoff", "The wait before a first retry, which then doubles. Default: 1s.")
@duration_option("--job-timeout", "End a command that runs for longer, and count that a failure.")
@duration_option("--lease", "How long a frozen worker keeps its job. Default: 30s.")
@click.option("--max-jobs", "limit", type=click.IntRange(1), help="Stop after trying this many.")
@click.option("--until-empty", is_flag=True, help="Stop once every job is done or has failed.")
@with_bus
def work(
    bus: Bus, queue: str, command: tuple[str, ...], job_timeout: timedelta | None, **options: Any
) -> None:
    """Run COMMAND for each job on QUEUE, one at a time. Start several to share a queue.

    The job's text is the command's standard input, and CW_JOB_ID, CW_JOB_ATTEMPT and CW_QUEUE are
    set. Exit status 0 completes the job. Any other has it retried, and in the end kept as failed.

    Ctrl-C or SIGTERM lets the command finish, then stops. A second one ends the command, and puts
    its job back.

    \b
    Example:
      cw work renders --job-timeout 30m -- ./render.sh
    """
    if job_timeout == timedelta(0):
        raise BadUsage("--job-timeout must be more than 0s. Leave it out for no limit.")
    given = {name: value for name, value in options.items() if value is not None}
    with JobCommand(command, job_timeout.total_seconds() if job_timeout else math.inf) as handler:
        completed = bus.work(queue, handler, on_lost=handler.abandon, **given)
    click.echo(f"Completed {_count(completed)}.", err=True)


@click.group()
def jobs() -> None:
    """See queues and their jobs, and retry or drop those that failed.

    \b
    Example:
      cw jobs list renders --state failed && cw jobs retry renders
    """


def _summary(text: str | None) -> str:
    line = " ".join(printable(text or "").split())
    return line if len(line) <= SUMMARY_WIDTH else f"{line[: SUMMARY_WIDTH - 1]}…"


def _queue_lines(queues: list[QueueInfo]) -> list[str]:
    header = ("queue", *QueueInfo._fields[1:])
    return columns([header, *([*map(str, queue)] for queue in queues)]) if queues else []


def _job_lines(found: list[JobInfo]) -> list[str]:
    rows = (
        (
            str(job.id),
            job.state,
            f"attempt {job.attempts}" if job.attempts else "",
            _summary((job.error or "").partition("\n")[0]),
            f"| {_summary(job.body)}",
        )
        for job in found
    )
    return columns(rows)


@jobs.command("list")
@click.argument("queue", required=False)
@click.option("--state", type=click.Choice(get_args(JobState)), help="Only jobs in this state.")
@click.option("--limit", type=click.IntRange(1, 1000), default=100, help="At most this many jobs.")
@json_option
@with_bus
def list_(bus: Bus, queue: str | None, state: JobState | None, limit: int, as_json: bool) -> None:
    """List the queues, or the oldest jobs on QUEUE. Completed jobs are not kept.

    \b
    Example:
      cw jobs list renders --state failed
    """
    if queue is None:
        if state:
            raise BadUsage(f"--state needs a queue: cw jobs list QUEUE --state {state}")
        queues = bus.queues()
        found: object = queues
        lines = _queue_lines(queues) or ["No queue has jobs or workers."]
    else:
        found = oldest = bus.jobs(queue, state, limit)
        lines = _job_lines(oldest) or [f"No {f'{state} ' if state else ''}jobs on {queue}."]
        if len(oldest) == limit:
            lines.append(f"These are the oldest {limit}. For the totals, run: cw jobs list")
    if as_json:
        echo_json(found)
    else:
        click.echo("\n".join(lines))


@jobs.command()
@click.argument("queue")
@click.argument("job_id", metavar="ID", type=JOB_ID)
@json_option
@with_bus
def show(bus: Bus, queue: str, job_id: int, as_json: bool) -> None:
    """Print a job's text, and the error of its last attempt.

    \b
    Example:
      cw jobs show renders 17
    """
    if not (job := bus.job(queue, job_id)):
        raise Refused(f"There is no job {job_id} on {queue}. Completed jobs are not kept.")
    if as_json:
        echo_json(job)
        return
    click.echo(f"Job {job.id} is {job.state}. Attempts so far: {job.attempts}.\n{quoted(job.body)}")
    if job.error:
        click.echo(f"Its last error:\n{quoted(job.error)}")


@jobs.command()
@click.argument("queue")
@click.argument("ids", nargs=-1, type=JOB_ID)
@json_option
@with_bus
def retry(bus: Bus, queue: str, ids: tuple[int, ...], as_json: bool) -> None:
    """Give failed jobs a fresh set of attempts: those named, or all on QUEUE.

    \b
    Example:
      cw jobs retry renders 17
    """
    count = bus.retry_jobs(queue, ids or None)
    if as_json:
        echo_json({"retried": count})
    else:
        click.echo(f"Put {_count(count)} back on {queue}.")


@jobs.command()
@click.argument("queue")
@click.argument("ids", nargs=-1, type=JOB_ID)
@click.option("--failed", is_flag=True, help="Drop the queue's failed jobs.")
@click.option("--all", "everything", is_flag=True, help="Drop all its jobs, running ones too.")
@json_option
@with_bus
def drop(
    bus: Bus, queue: str, ids: tuple[int, ...], failed: bool, everything: bool, as_json: bool
) -> None:
    """Delete jobs from QUEUE for good. Only an operator can.

    \b
    Example:
      cw jobs drop renders --failed
    """
    if bool(ids) + failed + everything != 1:
        raise BadUsage("Say which jobs to drop, in one way: their ids, --failed or --all.")
    count = bus.drop_queue(queue) if everything else bus.drop_jobs(queue, ids or None)
    if as_json:
        echo_json({"dropped": count})
    else:
        click.echo(f"Dropped {_count(count)} from {queue}.")
