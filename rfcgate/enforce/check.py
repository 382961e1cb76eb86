"""The local hook: judges what is staged as the next commit on this branch."""

import os
import re
from pathlib import Path

from rfcgate.documents.message import above_scissors
from rfcgate.errors import BadInput
from rfcgate.git import history
from rfcgate.git.repository import Repository
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger_cache import cached_ledger
from rfcgate.rules.verdict import Problem, Verdict, blocked_by, commit_command, covering_rfc

_REVERT = re.compile(r"^This reverts commit [0-9a-f]{7,}", re.M)


def read_message(repository: Repository, file: Path | None) -> str:
    # A top-level `exclude:` in the pre-commit config can swallow the hook's argument.
    if file is None and "PRE_COMMIT" in os.environ:
        written = [repository.git_dir / name for name in ("COMMIT_EDITMSG", "MERGE_MSG")]
        file = max((f for f in written if f.exists()), key=os.path.getmtime, default=None)
    if file is None:
        return ""
    try:
        message = file.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from None
    return above_scissors(message) if _editor_opens() else message


def last_chance(repository: Repository, message: str) -> bool:
    """At prepare-commit-msg: whether to judge now, since commit-msg may never run.

    Git skips commit-msg for --no-verify, and for a revert or a cherry-pick with no conflict.
    """
    clean_revert = _REVERT.search(message) and not repository.commit_id("REVERT_HEAD")
    return not _editor_opens() or bool(clean_revert)


def check_staged(gate: Gate, message: str) -> Verdict:
    repository = gate.repository
    parents = [head] if (head := repository.commit_id("HEAD")) else []
    if (merging := repository.git_dir / "MERGE_HEAD").exists():
        subject = message.partition("\n")[0]
        parents = history.mainline_first(parents + merging.read_text().split(), subject)

    ledger = cached_ledger(gate, next(iter(parents), None))
    for index, side in enumerate(parents[1:], start=1):
        graph = history.read_graph(repository, side, "--not", *parents[:index])
        for _ in gate.replay(ledger, graph, side):
            pass

    tree = repository.run("write-tree")
    dates = (_author_date(gate.now), gate.now)
    commit = history.proposed_commit(repository, tree, parents, message, dates)
    verdict = gate.enter(ledger, commit, gate.now)
    if verdict.outcome == "approved" and (overdue := ledger.overdue(gate.now)):
        verdict.refuse(*map(blocked_by, overdue))
    wanting = verdict.uncovered if verdict.outcome == "refused" else []
    if wanting and (number := covering_rfc(wanting, ledger, gate.store(tree), gate.now)):
        text = f"RFC {number} is approved for these files. If it describes this change:"
        verdict.refuse(Problem(text, [commit_command(verdict, number)]))
    return verdict


def _editor_opens() -> bool:
    return os.environ.get("GIT_EDITOR") != ":"


def _author_date(now: float) -> float:
    # Git tells its hooks the date, which an amend or a cherry-pick carries over.
    told = re.match(r"@([0-9]+) ", os.environ.get("GIT_AUTHOR_DATE", ""))
    return int(told[1]) if told else now
