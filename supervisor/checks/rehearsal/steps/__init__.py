"""The steps, in a module for each subject."""

import shutil

from wakebus.supervisor.checks.rehearsal.steps import (
    access,
    approvals,
    board,
    budgets,
    cancelling,
    checkouts,
    connected,
    deadlocks,
    endings,
    engines,
    folder,
    guards,
    hosts,
    jobs,
    mail,
    mcp,
    metering,
    needs,
    nesting,
    people,
    reloading,
    reminders,
    restarts,
    runner,
    schedules,
    stopping,
    tasks,
    turns,
    waits,
    waking,
    warm,
    workers,
    worktrees,
)
from wakebus.supervisor.checks.rehearsal.trial import Step

# Later subjects rely on earlier ones, so the first step that fails is nearest the cause.
_SUBJECTS = [
    *(waking, mail, cancelling, reminders, endings, waits, deadlocks, people),
    *(stopping, access, board, folder, guards, nesting, budgets, tasks),
    *(approvals, jobs, workers, runner, mcp, metering, turns, engines),
    *(connected, warm, checkouts, worktrees, needs, reloading, schedules, hosts, restarts),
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
