"""`cw rehearse`. The first test is also the suite's run of every step."""

import json
import os
import signal
import warnings
from contextlib import suppress

import psutil
import pytest

from tests.harness.team import BIN, Team, eventually
from wakebus.supervisor.checks.rehearsal import running
from wakebus.supervisor.checks.rehearsal.running import START, Planned, Tried
from wakebus.supervisor.checks.rehearsal.steps import ALL


@pytest.fixture
def user(short_tmp):
    """Has no bus, and a temporary folder of its own."""
    with Team(short_tmp, None) as team:
        team.tmp = short_tmp / "t"
        team.tmp.mkdir()
        team.env |= {"TMPDIR": str(team.tmp), "MY_API_KEY": "the user's own"}
        yield team


def processes_of(user):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if f"{user.tmp}/" in f"{process.cwd()} {process.cmdline()} {process.environ()}":
                found.append(process)
    return found


def leftovers(user):
    files = [*user.tmp.iterdir(), *(user.folder / "user").iterdir(), *user.folder.glob("data")]
    return files + processes_of(user)


@pytest.mark.timeout(600)
def test_every_step_passes_and_nothing_is_left(user):
    outcome = json.loads(user.start(BIN / "cw", "rehearse", "--json").communicate()[0])
    assert not outcome["failed"], "\n".join(
        "{step}\n{failure}".format(**it) for it in outcome["failed"]
    )
    assert outcome["passed"] == [START, *(step.name for step in ALL)]
    assert leftovers(user) == []
    for tried in outcome["passed_on_second_try"]:
        warnings.warn("Passed on a second try: {step}\n{failure}".format(**tried), stacklevel=1)


@pytest.mark.parametrize("killed", ["the command", "its cleaner too"])
def test_it_inherits_no_secret_and_leaves_nothing_when_it_is_killed(user, killed):
    command = user.start(BIN / "cw", "rehearse", "endings: three", start_new_session=True)
    eventually(lambda: list(user.tmp.glob("*/data/shared/logs/seats/*")))
    for process in processes_of(user):
        with suppress(psutil.Error):
            assert "MY_API_KEY" not in process.environ()
            if killed == "its cleaner too" and process.cmdline()[:1] == ["/bin/sh"]:
                process.kill()
    os.killpg(command.pid, signal.SIGKILL)
    if killed == "its cleaner too":
        command.wait()
        assert (
            "No step's name starts with 'nonsense'"
            in user.cw("rehearse", "nonsense", status=2).stderr
        )
    eventually(lambda: leftovers(user) == [])


@pytest.mark.parametrize(
    ("failures", "failed", "second_try", "runs"),
    [
        ({}, [], [], [[]]),
        ({"b": 1}, [], ["b"], [[], ["b"], ["c"]]),
        ({"b": 2}, ["b"], [], [[], ["b"]]),
        ({START: 1}, [], [START], [[], [START], ["a", "b", "c"]]),
        ({START: 2}, [START], [], [[], [START]]),
    ],
)
def test_a_step_fails_only_if_it_fails_twice(monkeypatch, failures, failed, second_try, runs):
    asked, left = [], dict(failures)

    def worker(wanted, stopping):
        asked.append(wanted)
        steps = [START, *(name for name in "abc" if name in (wanted or "abc"))]
        yield Planned(steps)
        for name in steps:
            left[name] = left.get(name, 0) - 1
            yield Tried(name, failure="wrong" if left[name] >= 0 else None)
            if left[name] >= 0:
                return

    monkeypatch.setattr(running, "_run_worker", worker)
    outcome = running.rehearse()
    assert ([it.step for it in outcome.failed], asked) == (failed, runs)
    assert [it.step for it in outcome.passed_on_second_try] == second_try
    assert sorted(outcome.passed + failed + outcome.not_run) == ["a", "b", "c", START]
