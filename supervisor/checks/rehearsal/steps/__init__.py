"""The steps, in a module for each subject."""

from wakebus.supervisor.checks.rehearsal.steps import (
    access,
    approvals,
    board,
    budgets,
    endings,
    engines,
    folder,
    guards,
    jobs,
    mail,
    mcp,
    people,
    reloading,
    reminders,
    restarts,
    runner,
    stopping,
    turns,
    waits,
    waking,
)
from wakebus.supervisor.checks.rehearsal.trial import Step

# Later subjects rely on earlier ones, so the first step that fails is nearest the cause.
_SUBJECTS = [
    *(waking, mail, reminders, endings, waits, people, stopping, access, board, folder, guards),
    *(budgets, approvals, jobs, runner, mcp, turns, engines, reloading, restarts),
]

ALL = [
    step
    for subject in _SUBJECTS
    for declared in vars(subject).values()
    if isinstance(declared, list)
    for step in declared
    if isinstance(step, Step)
]
