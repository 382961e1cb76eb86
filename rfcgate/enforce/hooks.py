"""What the gate does at each of git's hooks.

No single hook sees every commit as it will be. Git skips commit-msg for --no-verify, and for a
revert or a cherry-pick with no conflict, so prepare-commit-msg judges when no editor will open.
Neither can tell an amend from a new commit. So both leave a note in RFCGATE_PENDING, and
reference-transaction judges the finished commit if they did not, or if its parent is not the one
that they assumed. pre-commit cannot install that last hook, so there the gate reads git's command
line instead.
"""

import os
import re
from pathlib import Path

from rfcgate.documents.message import above_scissors, parse_claims
from rfcgate.enforce.check import Proposal, check_proposal, staged_proposal
from rfcgate.errors import BadInput
from rfcgate.git import history, operations
from rfcgate.git.repository import Repository
from rfcgate.rules.gate import Gate
from rfcgate.rules.verdict import Verdict

_FIXUP = re.compile(r"(?:(?:fixup|squash)! )+(.+)")
_JUST_NOW = 5
_PENDING = "RFCGATE_PENDING"


def run_plain_hook(gate: Gate, stage: str, argument: str | None) -> Verdict | None:
    """For the hooks that `rfcgate install` writes. None if there is nothing to say yet."""
    repository = gate.repository
    _keep_scratch_in_git_dir(repository)
    if stage == "reference-transaction":
        return _judge(gate, _finished(repository, repository.require_commit(argument or "")))
    if stage == "pre-applypatch":
        message = _read_file(repository.git_dir / "rebase-apply/final-commit")
        return _judge(gate, staged_proposal(gate, message))

    file = Path(argument or "")
    early = stage == "prepare-commit-msg"
    if early:
        _cite_as_the_fixed_commit_does(repository, file)
    proposal = staged_proposal(gate, read_message(repository, file))
    (repository.git_dir / _PENDING).unlink(missing_ok=True)
    if early and operations.about_to_reword(repository):
        return None
    if early and _editor_opens():
        _note_pending(repository, proposal, judged=False)
        return None
    verdict = _judge(gate, proposal)
    if verdict.outcome != "refused":
        _note_pending(repository, proposal, judged=True)
        return verdict
    if _may_be_passing_amend(gate, proposal, verdict):
        _note_pending(repository, proposal, judged=False)
        return None
    return verdict


def run_check(gate: Gate, message: str | None, file: Path | None, early: bool) -> Verdict | None:
    """For `rfcgate check`, which pre-commit and hand-written hooks call."""
    repository = gate.repository
    _keep_scratch_in_git_dir(repository)
    # A top-level `exclude:` in the pre-commit config can swallow the hook's argument.
    if file is None and "PRE_COMMIT" in os.environ:
        written = [repository.git_dir / name for name in ("COMMIT_EDITMSG", "MERGE_MSG")]
        file = max((f for f in written if f.exists()), key=os.path.getmtime, default=None)
    if early and file:
        _cite_as_the_fixed_commit_does(repository, file)
    if early and _editor_opens() and not operations.clean_revert(repository):
        return None
    proposal = staged_proposal(gate, message or read_message(repository, file))
    if file and proposal.parents and operations.is_amending():
        proposal = proposal._replace(parents=_finished(repository, proposal.parents[0]).parents)
    return _judge(gate, proposal)


def read_message(repository: Repository, file: Path | None) -> str:
    """The message as git will store it."""
    message = _read_file(file) if file else ""
    if file and _editor_opens():
        return repository.run("stripspace", "--strip-comments", stdin=above_scissors(message))
    return message


def _judge(gate: Gate, proposal: Proposal) -> Verdict:
    verdict = check_proposal(gate, proposal)
    if verdict.outcome == "refused" and (reverted := operations.clean_revert(gate.repository)):
        # Without this, neither `git revert --continue` nor `--abort` would work.
        gate.repository.attempt("update-ref", "REVERT_HEAD", reverted)
    if verdict.outcome == "refused" and (name := operations.current_operation(gate.repository)):
        verdict.notes.append(f"The {name} is paused. To give it up: git {name} --abort")
    return verdict


def _finished(repository: Repository, commit: str) -> Proposal:
    parents, authored, _ = history.node_of(repository, commit)
    tree = repository.run("rev-parse", f"{commit}^{{tree}}")
    return Proposal(tree, parents, history.message_of(repository, commit), authored)


def _may_be_passing_amend(gate: Gate, proposal: Proposal, refusal: Verdict) -> bool:
    """Whether this may be an amend that would pass, such as one that takes a change back out."""
    repository = gate.repository
    head = repository.commit_id("HEAD")
    if not head or proposal.parents != [head] or operations.commit_being_copied(repository):
        return False
    replaced = _finished(repository, head)
    if replaced.authored != proposal.authored:  # An amend keeps the author date.
        return False
    verdict = check_proposal(gate, proposal._replace(parents=replaced.parents))
    # Two new commits in one second share that date too, so then ask for a second sign.
    likely = gate.now - proposal.authored > _JUST_NOW or parse_claims(proposal.message).signatures
    return verdict.outcome != "refused" and bool(
        likely or {*refusal.uncovered} - {*verdict.protected}
    )


def _note_pending(repository: Repository, proposal: Proposal, *, judged: bool) -> None:
    if head := repository.commit_id("HEAD"):
        note = f"{proposal.tree} {head} {head if judged else 'none'}\n"
        # commit-msg does not start Python again for a message that has just passed.
        passed = proposal.message if judged else ""
        (repository.git_dir / _PENDING).write_text(note + passed, "utf-8")


def _cite_as_the_fixed_commit_does(repository: Repository, file: Path) -> None:
    """`git commit --fixup` writes only a subject, so add the RFCs that its target cites."""
    message = _read_file(file)
    subject, _, rest = message.partition("\n")
    target = _FIXUP.fullmatch(subject)
    if not target or parse_claims(above_scissors(message)).rfcs or not repository.commit_id("HEAD"):
        return
    search = ("-z", "--format=%s%x00%B", "--fixed-strings", f"--grep={target[1]}", "-n100")
    found = repository.run("log", *search, "HEAD", "--").split("\0")
    bodies = (
        body for title, body in zip(found[::2], found[1::2], strict=False) if title == target[1]
    )
    if cited := parse_claims(next(bodies, "")).rfcs:
        file.write_text(f"{subject}\n\nRFC: {', '.join(map(str, cited))}\n{rest}", "utf-8")


def _keep_scratch_in_git_dir(repository: Repository) -> None:
    # An engine's sandbox may forbid /tmp, and tempfile would then use the working tree.
    repository.scratch = repository.git_dir


def _read_file(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from None


def _editor_opens() -> bool:
    return os.environ.get("GIT_EDITOR") != ":"
