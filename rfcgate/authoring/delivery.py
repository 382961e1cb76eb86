"""Commits a few files to a branch and pushes them, without switching any checkout to it."""

import contextlib
import os
import tempfile
from pathlib import Path

from rfcgate.authoring.files import Files
from rfcgate.documents import layout
from rfcgate.errors import GateError
from rfcgate.git.branches import Branch, list_branches, list_worktrees
from rfcgate.git.repository import Repository

# The branch may be an agent's, and its hooks must not run with the signer's credentials.
_NO_HOOKS = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "core.hooksPath",
    "GIT_CONFIG_VALUE_0": os.devnull,
}


class PushRejected(GateError):
    """The remote did not take the commit. No branch has moved, so it can be tried again."""


def fetch(repository: Repository) -> str | None:
    """Returns git's complaint, if a remote could not be reached."""
    status, _, complaint = repository.attempt("fetch", "--all", "--prune", "--quiet")
    return complaint if status else None


def deliver(
    repository: Repository, branch: Branch | None, files: Files, message: str, *, push: bool
) -> str:
    """To `branch`, or else to the current one. Returns the name of the branch that has it now."""
    branches = list_branches(repository)
    branch = branch or next((b for b in branches if b.is_current), None)
    if branch is None:
        raise GateError("The RFC is on no branch. Commit it to one first.")
    remote = (branch.remote or _remote_of(repository, branch.name)) if push else None
    if remote and branch.is_current:
        _refuse_to_publish_other_work(repository, branch, remote)
    commit = _commit(repository, branch.commit, files, message)
    if not (remote and branch.remote):
        _advance(repository, branch, commit, files)
    if remote is None:
        return branch.name

    # A commit that holds only a decision needs no pre-push hook, which might stash edits.
    options = ["--no-verify"] if branch.remote else []
    target = f"{commit}:refs/heads/{branch.name}"
    status, _, complaint = repository.attempt("push", "--quiet", *options, "--", remote, target)
    if status:
        raise (PushRejected if branch.remote else GateError)(
            f"Your decision is in commit {commit[:12]}, but the push to {remote}/{branch.name} "
            f"failed:\n{complaint}\nIf that branch takes only pull requests, open one from: "
            f"git push {remote} {commit[:12]}:refs/heads/rfc-{commit[:7]}"
        )
    local = next((b for b in branches if not b.remote and b.name == branch.name), None)
    if local and not local.is_current:
        _keep_author_in_step(repository, local, branch.commit, commit, remote)
    return f"{remote}/{branch.name}"


def _keep_author_in_step(
    repository: Repository, local: Branch, parent: str, commit: str, remote: str
) -> None:
    """The author may be a seat with a worktree of this clone. If this fails, it can still pull."""
    if not repository.config(f"branch.{local.name}.remote"):
        repository.attempt("branch", f"--set-upstream-to={remote}/{local.name}", "--", local.name)
    if local.commit == parent:
        with contextlib.suppress(GateError):
            _advance(repository, local, commit, {})


def _remote_of(repository: Repository, name: str) -> str | None:
    remotes = repository.run("remote").split()
    preferred = [*repository.config(f"branch.{name}.remote"), "origin", *remotes]
    return next((remote for remote in preferred if remote in remotes), None)


def _refuse_to_publish_other_work(repository: Repository, branch: Branch, remote: str) -> None:
    log = ("--format=%h %s", branch.commit, "--not", f"--remotes={remote}")
    if unpushed := repository.run("log", *log, "--", ".", f":!{layout.FOLDER}"):
        raise GateError(
            f"{branch.name} has other work that is not pushed: {unpushed.splitlines()[0]}\n"
            "Push that first, or leave out --push."
        )


def _commit(repository: Repository, parent: str, files: Files, message: str) -> str:
    """Returns the parent itself if it has these files already."""
    with tempfile.TemporaryDirectory(prefix="rfcgate-") as folder:
        index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        repository.run("read-tree", parent, env=index)
        for path, data in files.items():
            if data is None:
                repository.run("update-index", "--force-remove", "--", path, env=index)
            else:
                blob = repository.run("hash-object", "-w", "--stdin", f"--path={path}", stdin=data)
                repository.run(
                    "update-index", "--add", "--cacheinfo", "100644", blob, path, env=index
                )
        tree = repository.run("write-tree", env=index)
    if tree == repository.object_id(f"{parent}^{{tree}}"):
        return parent
    signed = repository.run("config", "--type=bool", "commit.gpgSign", ok=(0, 1)) == "true"
    return repository.run("commit-tree", *["-S"] * signed, "-p", parent, "-m", message, tree)


def _advance(repository: Repository, branch: Branch, commit: str, files: Files) -> None:
    """Fast-forward the local branch. Where it is checked out, only these files change."""
    holders = (top for top, name in list_worktrees(repository).items() if name == branch.name)
    top = next((top for top in holders if top.is_dir()), None)
    if top is None:
        status, _, complaint = repository.attempt(
            "fetch", "--quiet", ".", f"{commit}:refs/heads/{branch.name}"
        )
    else:
        with Repository(top) as checkout:
            if checkout.common_dir != repository.common_dir:  # Its git settings are not ours.
                raise GateError(f"{top} no longer belongs to this clone. Run: git worktree repair")
            if checkout.commit_id("HEAD") != branch.commit:
                raise GateError(
                    f"The RFC is on {branch}, and {top} is behind that. Pull, or add --push."
                )
            # Git will not replace an unstaged file, even by the same bytes.
            same = [p for p in files if (top / p).is_file() and (top / p).read_bytes() == files[p]]
            checkout.run("add", "--force", "--", *same, env=_NO_HOOKS)
            merging = ("--quiet", "--ff-only", "--no-autostash", commit)
            status, _, complaint = checkout.attempt("merge", *merging, env=_NO_HOOKS)
    if status:
        raise GateError(
            f"Your decision is in commit {commit[:12]}, but {branch.name} cannot move to it:\n"
            f"{complaint}\nWhen it can, run on that branch: git cherry-pick {commit[:12]}"
        )
