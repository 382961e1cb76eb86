"""The steps, in a module for each subject."""

import shutil

from wakebus.supervisor.checks.rehearsal.steps import (
    access,
    approvals,
    board,
    budgets,
    endings,
    engines,
    folder,
    guards,
    hosts,
    jobs,
    mail,
    mcp,
    needs,
    people,
    reloading,
    reminders,
    restarts,
    runner,
    stopping,
    turns,
    waits,
    waking,
    warm,
    worktrees,
)
from wakebus.supervisor.checks.rehearsal.trial import Step

# Later subjects rely on earlier ones, so the first step that fails is nearest the cause.
_SUBJECTS = [
    *(waking, mail, reminders, endings, waits, people, stopping, access, board, folder, guards),
    *(budgets, approvals, jobs, runner, mcp, turns, engines, warm, worktrees, needs, reloading),
    *(hosts, restarts),
]
_HAS_GIT = bool(shutil.which("git"))

ALL = [
    step
    for subject in _SUBJECTS
    for declared in vars(subject).values()
    if isinstance(declared, list)
    for step in declared
    if isinstance(step, Step) and (_HAS_GIT or not step.needs_git)
]
