"""What an answer says about the seat's worktree."""

import json
import re

from wakebus.base.text import unmistakable
from wakebus.client.checkouts.unmerged import uncommitted_files
from wakebus.client.checkouts.worktree import Worktree

TASK_TRAILER = "Wakebus-Task"

_MOST_COMMITS = 1000
_FILES_NAMED = 5


def work_for_answer(worktree: Worktree) -> str:
    """As `answer_with_work` in SQL takes it."""
    git = worktree.open()
    # With a detached HEAD it is looking at another's commits.
    branch = git.current_branch() or worktree.branch
    log = git.run(
        "log",
        "-z",
        "--reverse",
        "--no-show-signature",
        f"--max-count={_MOST_COMMITS}",
        f"--format=%H%n%s%n%(trailers:key={TASK_TRAILER},valueonly)",
        f"{worktree.record.base}..refs/heads/{branch}",
        "--",
    )
    commits = []
    for entry in filter(None, log.split("\0")):
        sha, subject, tasks = entry.split("\n", 2)
        numbers = [int(number) for number in re.findall(r"\b[0-9]{1,18}\b", tasks)]
        commits.append({"sha": sha, "subject": unmistakable(subject[:200]), "tasks": numbers})
    work: dict[str, object] = {"branch": unmistakable(branch), "commits": commits}
    if files := uncommitted_files(worktree, git):
        named = ", ".join(files[:_FILES_NAMED])
        more = f" and {len(files) - _FILES_NAMED} more" if len(files) > _FILES_NAMED else ""
        work["uncommitted"] = unmistakable(f"{named}{more}, in {worktree.folder}")
    return json.dumps(work)
