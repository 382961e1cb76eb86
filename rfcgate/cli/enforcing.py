"""Subcommands that let commits through or refuse them."""

import os
import sys
from pathlib import Path
from typing import BinaryIO

import click

from rfcgate.cli.terminal import (
    example,
    finish,
    json_option,
    open_gate,
    say,
    say_json,
    trust_root_option,
)
from rfcgate.enforce import PROBE_VARIABLE
lazy from rfcgate.cli import explanations
lazy from rfcgate.documents import layout
lazy from rfcgate.enforce.hooks import run_check, run_plain_hook
lazy from rfcgate.enforce.install import install as install_hooks
lazy from rfcgate.enforce.install import uninstall
lazy from rfcgate.enforce.probe import hook_fault
lazy from rfcgate.enforce.receive import verify_updates
lazy from rfcgate.enforce.squash import Message, parse_pull_request
lazy from rfcgate.enforce.verify import (
    Verification,
    verify_history,
    verify_pull_request,
    verify_push,
)
lazy from rfcgate.errors import GateError
lazy from rfcgate.rules.checkout import head_ledger
lazy from rfcgate.rules.gate import Gate
lazy from rfcgate.rules.verdict import Verdict


@click.command(epilog=example("rfcgate install", "rfcgate install --undo"))
@click.option("--undo", is_flag=True, help="Remove what `install` added.")
def install(undo: bool) -> None:
    """Run the gate on each commit, as git hooks beside your own."""
    gate = open_gate()
    if undo:
        uninstall(gate.repository)
        say(["The gate's hooks are removed from this clone."])
        return
    retired = install_hooks(gate.repository)
    if fault := hook_fault(gate.repository):
        raise GateError(f"The hooks are written, but {fault}.")
    head_ledger(gate)  # Fills the cache, so that the first commit is as quick as the rest.
    say(["The gate now runs on each commit in this clone and its worktrees."])
    if retired:
        say(
            [
                f"pre-commit no longer runs at {' or '.join(retired)}. If another hook needs it "
                "there: pre-commit install -t STAGE",
                "Once every clone has moved over, remove the lines marked `rfcgate` from "
                f"{layout.HOOK_CONFIG}, under an RFC.",
            ]
        )


@click.command(epilog=example('rfcgate check -m "RFC: 7"'))
@click.argument("message_file", required=False, type=click.Path(path_type=Path))
@click.option("--message", "-m", multiple=True, help="The message, in place of a file.")
@click.option("--early", is_flag=True, help="For prepare-commit-msg: wait if an editor will open.")
@json_option
def check(message_file: Path | None, message: tuple[str, ...], early: bool, as_json: bool) -> None:
    """Judge the staged changes as the next commit."""
    _answer_probe()
    gate = open_gate()
    _conclude(gate, run_check(gate, "\n\n".join(message), message_file, early), as_json)


@click.command(hidden=True, epilog=example("rfcgate hook commit-msg .git/COMMIT_EDITMSG"))
@click.argument("stage")
@click.argument("argument", required=False)
def hook(stage: str, argument: str | None) -> None:
    """What the hooks that `install` writes call."""
    _answer_probe()
    gate = open_gate()
    _conclude(gate, run_plain_hook(gate, stage, argument), as_json=False)


def _answer_probe() -> None:
    if file := os.environ.get(PROBE_VARIABLE):
        Path(file).touch()
        finish(True)


def _conclude(gate: Gate, verdict: Verdict | None, as_json: bool) -> None:
    if verdict is None:
        return
    if as_json:
        say_json(verdict)
    else:
        say(explanations.explain(verdict, gate.seat))
    finish(verdict.outcome != "refused")


@click.command(epilog=example("rfcgate verify origin/main..HEAD"))
@click.argument("commits", metavar="BASE..HEAD")
@click.option(
    "--pull-request",
    type=click.File("rb"),
    help="JSON with the pull request and the squash settings, as the workflow fetches it.",
)
@click.option(
    "--squash-message",
    type=click.Choice(["COMMIT_MESSAGES", "PR_BODY", "BLANK"]),
    envvar="RFCGATE_SQUASH_MESSAGE",
    help="The repository's setting, if that JSON lacks it. Default: try all three.",
)
@trust_root_option
@json_option
def verify(
    commits: str,
    pull_request: BinaryIO | None,
    squash_message: Message | None,
    trust_roots: tuple[str, ...],
    as_json: bool,
) -> None:
    """Judge commits as they would land on BASE now. This is for CI."""
    base, dots, head = commits.replace("...", "..").partition("..")
    if not (base and dots):
        raise click.BadParameter("name the target branch too, as in origin/main..HEAD")
    gate = open_gate(trust_roots)
    gate.repository.require_whole_history()
    head = gate.repository.require_commit(head or "HEAD")
    if len(base) >= 40 and not base.strip("0"):  # How git and CI say that the branch is new.
        result = verify_history(gate, head)
    elif pull_request:
        request = parse_pull_request(pull_request.name, pull_request.read(), squash_message)
        result = verify_pull_request(gate, gate.repository.require_commit(base), head, request)
    else:
        result = verify_push(gate, gate.repository.require_commit(base), head)
    if as_json:
        say_json({"ok": result.ok, "commits": result.verdicts, "problems": result.problems})
    else:
        _explain(gate, result)
        say([f"Passed: {commits}"] if result.ok else [])
    finish(result.ok)


@click.command(
    "pre-receive", epilog=example('echo "$OLD $NEW refs/heads/main" | rfcgate pre-receive')
)
@trust_root_option
def pre_receive(trust_roots: tuple[str, ...]) -> None:
    """Judge a push on a git server. This is the pre-receive hook."""
    gate, ok = open_gate(trust_roots), True
    for branch, result in verify_updates(gate, map(os.fsdecode, sys.stdin.buffer)):
        _explain(gate, result)
        say([] if result.ok else [f"rfcgate: the push to {branch} is refused."])
        ok &= result.ok
    finish(ok)


def _explain(gate: Gate, result: Verification) -> None:
    if any(verdict.outcome == "unarmed" for verdict in result.verdicts):
        say([explanations.NOT_ARMED])
    for verdict in result.verdicts:
        say(
            line
            for line in explanations.explain(verdict, gate.seat)
            if line != explanations.NOT_ARMED
        )
    for problem in result.problems:
        say([f"Refused: {problem.text}", *(f"  {line}" for line in problem.mend)])


COMMANDS = (install, check, hook, verify, pre_receive)
