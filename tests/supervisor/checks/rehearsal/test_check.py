"""The supervisor and `cw up`, when the installed code changes."""

from datetime import timedelta

from tests.supervisor.watched import Watched, copy_code
from wakebus.supervisor.checks.rehearsal import check
from wakebus.supervisor.checks.rehearsal.running import Outcome, Tried
from wakebus.supervisor.checks.rehearsal.steps import ALL


def test_broken_code_is_not_deployed_and_is_one_incident_until_it_is_fixed(team, github):
    code = copy_code(team.folder / "code")
    with (code / "wakebus/supervisor/checks/rehearsal/steps/__init__.py").open("a") as steps:
        steps.write("del ALL[1:]\n")  # for speed
    team.rehearses = True
    watched = Watched(team, github, code).only().up()
    assert not (team.home.path / "supervisor/rehearsal.json").exists()

    listener, sessions = team.listener, code / "wakebus/listener/sessions.py"
    working = sessions.read_text()
    sessions.write_text(working.replace('f"{text}\\n".encode()', 'b"wake up"'))
    refusal = team.cw("up", "--no-monitor", status=1).stderr
    assert f"Failed: {ALL[0].name}\n  It expected 'request 1 from operator' in 'wake up'" in refusal
    assert team.listener == listener
    team.cw("up", "--no-monitor", "--force")
    assert team.listener != listener
    title = f"The installed code fails the rehearsal at '{ALL[0].name}'"
    assert watched.cycle(1) == [title]

    sessions.write_text(working)
    team.cw("up", "--no-monitor", "--force")
    assert watched.cycle(0) == []
    assert (watched.statuses()["rehearsal"], watched.issues()) == (
        "ok",
        [(f"[test] {title}", "closed")],
    )


def test_it_runs_again_for_a_new_package_or_after_its_time(store, tmp_path, monkeypatch):
    outcomes = [Outcome(), Outcome(), Outcome(failed=[Tried("a")]), Outcome()]

    def runs(trust_pass=timedelta(days=1), trust_failure=timedelta(days=1)):
        before = len(outcomes)
        trust = {"trust_pass": trust_pass, "trust_failure": trust_failure}
        check.outcome_for_installed_code(store, lambda: outcomes.pop(0), **trust)
        return len(outcomes) < before

    monkeypatch.syspath_prepend(tmp_path)
    assert [runs(), runs()] == [True, False]
    (tmp_path / "psycopg-99.dist-info").mkdir()
    assert [runs(), runs(trust_failure=timedelta(0))] == [True, False]
    assert [runs(trust_pass=timedelta(0)), runs()] == [True, False]
    assert runs(trust_failure=timedelta(0))


def test_an_outcome_does_not_count_for_code_that_changed_meanwhile(store, tmp_path, monkeypatch):
    def upgrade():
        (tmp_path / "psycopg-99.dist-info").mkdir()
        return Outcome()

    monkeypatch.syspath_prepend(tmp_path)
    trust = {"trust_pass": timedelta(days=1), "trust_failure": timedelta(days=1)}
    assert check.outcome_for_installed_code(store, upgrade, **trust) is None
    assert check.outcome_for_installed_code(store, lambda: Outcome(["a"]), **trust).passed == ["a"]
