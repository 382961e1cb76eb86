from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wakebus.supervisor import incidents
from wakebus.supervisor.results import BLIND, DATABASE, Problem, Result
from wakebus.supervisor.schedule import Check, is_due
from wakebus.supervisor.state import Checked, Silence, Span, State

OK, UNKNOWN, SKIPPED = Result("ok"), Result("unknown", "timed out"), Result("skipped")
DOWN = Result.of(Problem(DATABASE, "The database is down"))
NO_ACK = Result.of(
    Problem("waking:a", "No ack", "from ack", rank=2, is_outage=True, hidden_by=(DATABASE,))
)
DEAD = Result.of(Problem("waking:a", "Listener dead", "from sweep", hidden_by=(DATABASE,)))


def at(minute):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)


def record(state, minute, started=None, **results):
    began = at(minute if started is None else started)
    hour = timedelta(hours=1)
    times = {"started": began, "now": at(minute), "relapse_within": hour}
    changes = [incidents.record(state, name, result, **times) for name, result in results.items()]
    return [incident for changed in changes for incident in changed]


def open_titles(state):
    return [incident.problem.title for incident in state.open_incidents()]


def test_a_lasting_failure_is_one_incident_that_closes_on_recovery():
    state = State()
    assert len(record(state, 0, ack=NO_ACK)) == 1
    assert record(state, 1, ack=NO_ACK) == []
    [closed] = record(state, 2, ack=OK)
    assert state.incidents == [closed]
    assert closed.spans == [Span(at(0), at(2))]


@pytest.mark.parametrize("result", [UNKNOWN, SKIPPED])
def test_not_knowing_closes_nothing(result):
    state = State()
    record(state, 0, ack=NO_ACK)
    for minute in range(1, 6):
        record(state, minute, ack=result)
    assert "No ack" in open_titles(state)


def test_the_third_unknown_in_a_row_fails():
    state = State()
    for minute, result in enumerate([UNKNOWN, UNKNOWN, OK, UNKNOWN, UNKNOWN]):
        record(state, minute, ack=result, boot=result)
    assert state.incidents == []
    [incident] = record(state, 5, ack=UNKNOWN, boot=UNKNOWN)
    assert incident.problem.key == BLIND
    assert incident.problem.detail == "ack: timed out\nboot: timed out"
    record(state, 6, ack=OK, boot=OK)
    assert open_titles(state) == []


def test_a_cause_hides_its_symptoms_and_their_unknowns():
    state = State()
    record(state, 0, database=DOWN)
    for minute in range(1, 6):
        record(state, minute, ack=NO_ACK, boot=UNKNOWN)
    assert open_titles(state) == ["The database is down"]


def test_a_cause_hides_a_symptom_in_the_same_result():
    state = State()
    record(state, 0, sweep=Result.of(*NO_ACK.problems, *DOWN.problems))
    assert open_titles(state) == ["The database is down"]


def test_a_symptom_is_raised_after_the_repair_only_by_a_run_that_began_after_it():
    state = State()
    record(state, 0, database=DOWN, ack=NO_ACK)
    record(state, 5, database=OK)
    record(state, 6, started=4, ack=NO_ACK)
    assert open_titles(state) == []
    record(state, 7, ack=NO_ACK)
    assert open_titles(state) == ["No ack"]


def test_a_lingering_symptom_gets_time_to_clear():
    stale = Problem("stale", "Stale", hidden_by=(DATABASE,), lingers=timedelta(minutes=6))
    state = State()
    record(state, 0, database=DOWN)
    record(state, 30, database=OK)
    assert record(state, 35.9, sweep=Result.of(stale)) == []
    assert len(record(state, 36, sweep=Result.of(stale))) == 1


def test_a_better_diagnosis_renames_the_incident_and_opens_no_other():
    state = State()
    record(state, 0, ack=NO_ACK)
    assert record(state, 10, sweep=DEAD) == []
    [incident] = state.incidents
    assert (incident.problem.title, incident.problem.detail) == (
        "Listener dead",
        "from sweep\nfrom ack",
    )
    assert record(state, 11, sweep=OK) == []
    assert record(state, 12, ack=OK) == [incident]
    assert incident.problem.title == "Listener dead"


@pytest.mark.parametrize(("minute", "count"), [(61, 1), (61.1, 2)])
def test_only_a_quick_relapse_reopens(minute, count):
    state = State()
    record(state, 0, ack=NO_ACK)
    record(state, 1, ack=OK)
    record(state, minute, ack=NO_ACK)
    assert len(state.incidents) == count
    assert open_titles(state) == ["No ack"]


def test_a_slow_run_from_before_the_recovery_is_no_relapse():
    state = State()
    record(state, 0, ack=NO_ACK)
    record(state, 2, ack=OK)
    assert record(state, 3, started=1, boot=NO_ACK) == []


@pytest.mark.parametrize(
    "state",
    [State(silence=Silence(Span(at(0), at(10)))), State(stop=Span(at(0), at(10)))],
)
def test_planned_quiet_raises_nothing_until_it_ends(state):
    assert record(state, 9.9, database=DOWN) == []
    assert len(record(state, 10, database=DOWN)) == 1


def test_an_incident_closes_during_a_silence():
    state = State()
    record(state, 0, ack=NO_ACK)
    state.silence = Silence(Span(at(1), at(60)))
    assert record(state, 2, ack=NO_ACK) == []
    assert len(record(state, 3, ack=OK)) == 1


def test_removing_a_check_closes_its_incident():
    state = State()
    record(state, 0, ack=NO_ACK, database=OK)
    assert len(incidents.keep_only(state, {"database"}, at(1))) == 1
    assert open_titles(state) == []


def test_history_is_bounded():
    state = State()
    for step in range(250):
        record(state, step * 100, ack=NO_ACK)
        record(state, step * 100 + 1, ack=OK)
    for step in range(50):
        record(state, 30_000 + step, ack=OK if step % 2 else NO_ACK)
    assert len(state.incidents) == incidents.CLOSED_INCIDENTS_KEPT
    assert len(state.incidents[-1].spans) == incidents.SPANS_KEPT


def test_only_a_failure_of_the_bus_counts_as_an_outage():
    state = State()
    record(state, 0, debt=Result.of(Problem("hotfix:x", "Debt")))
    record(state, 5, ack=NO_ACK)
    record(state, 9, ack=OK)
    assert [bool(incidents.outage_at(state, at(m))) for m in (4, 5, 8, 9)] == [0, 1, 1, 0]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(
        st.one_of(
            st.tuples(st.just("database"), st.sampled_from([OK, DOWN, UNKNOWN])),
            st.tuples(st.just("sweep"), st.sampled_from([OK, DEAD, UNKNOWN, SKIPPED])),
            st.tuples(st.just("ack"), st.sampled_from([OK, NO_ACK, UNKNOWN, SKIPPED])),
        ),
        max_size=40,
    )
)
def test_any_history_keeps_one_incident_for_a_key_and_ends_clean(history):
    state = State()
    for step, (name, result) in enumerate(history):
        before = {incident.problem.key for incident in state.open_incidents()}
        record(state, step * 25, **{name: result})
        after = [incident.problem.key for incident in state.open_incidents()]
        assert len(after) == len(set(after))
        if result in (UNKNOWN, SKIPPED):
            assert before <= set(after)
        if DATABASE in before:
            assert set(after) <= before
        else:
            assert {problem.key for problem in result.problems} <= set(after)
        assert all(incident.changes % 2 == incident.is_open for incident in state.incidents)
    record(state, 2000, database=OK, sweep=OK, ack=OK)
    assert open_titles(state) == []


@pytest.mark.parametrize(
    ("last", "minute", "due"),
    [
        (None, 0, True),
        (Checked("ok", at(0)), 14, False),
        (Checked("ok", at(0)), 14.9, True),
        (Checked("ok", at(0)), -1, True),
        (Checked("failing", at(0)), 0.9, False),
        (Checked("failing", at(0)), 1, True),
        (Checked("unknown", at(0)), 1, True),
    ],
)
def test_what_is_due(last, minute, due):
    assert is_due(Check("ack", lambda: OK, timedelta(minutes=15)), last, at(minute)) is due
