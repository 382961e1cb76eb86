"""Each rule of the SQL has one home."""

import re
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from wakebus.base.durations import spell_duration

FOLDER = Path(__file__).parents[2] / "wakebus/sql/functions"
FILES = {str(path.relative_to(FOLDER)): path.read_text() for path in FOLDER.rglob("*.sql")}
WAKE_STATE = "news|wakes|queued_at|tries|retry_at|trouble|at_usage_limit|unheeded|given_up|busy"


def files_with(pattern):
    return sorted(name for name, text in FILES.items() if re.search(pattern, text))


def test_one_file_changes_wake_state():
    change = rf"UPDATE (seat|session)\b[^;]*?(SET|,)\s+({WAKE_STATE}) ="
    assert files_with(change) == ["waking/wake_state.sql"]


def test_one_file_says_what_a_request_is():
    assert files_with(r"'request',\s*'decision'") == ["mail/kinds.sql"]


def test_privileges_and_planner_settings_come_only_from_markers(team):
    assert files_with(r"SECURITY DEFINER|SET search_path|SET jit") == []
    marked = team.sql(
        "SELECT proname FROM pg_proc WHERE pronamespace = 'wakebus'::regnamespace"
        " AND proconfig IS NOT NULL"
    )
    markers = [found for text in FILES.values() for found in re.findall(r"/\* *caller", text)]
    assert len(marked) == len(markers) > 50


def test_a_setting_of_its_own_leaves_a_function_the_usual_ones(team):
    [(own,)] = team.sql("SELECT proconfig FROM pg_proc WHERE proname = 'board_set'")
    assert {"lock_timeout=15s", "enable_seqscan=off", "jit=off"} <= set(own)


@pytest.mark.parametrize(
    "change",
    [
        "agent_org_handoff SET outcome = 'lost'",
        "agent_org_handoff SET held = true",
        "agent_org_handoff SET outcome = 'failed', set_aside = true, unread = false",
        "agent_org_handoff SET reminder_waits_for = 'own wait'",
        "session SET running = false",
        "session SET revoked = 'whim'",
        "seat SET retry_at = now()",
    ],
)
def test_a_state_that_does_not_exist_is_refused(team, stage, change):
    stage.up("bob").operator.handoff("bob", "please")
    stage.listen()
    with pytest.raises(psycopg.errors.CheckViolation):
        team.sql(f"UPDATE wakebus.{change}")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 500), st.sampled_from([1, 500, 1000, 30_000, 60_000, 3_600_000, 7_777_777]))
@example(86395, 1000)
def test_sql_and_python_spell_durations_alike(team, count, ms):
    span = timedelta(milliseconds=count * ms)
    [(spelled,)] = team.sql("SELECT wakebus.spell_duration(%s)", span)
    assert spelled == spell_duration(span.total_seconds())


def test_a_timer_is_shown_in_a_readable_unit(team, stage):
    request = stage.up("bob").ask("bob")
    stage.live["bob"].reply(request, "later", wake_in=timedelta(hours=24, seconds=-5))
    stage.exit("bob")
    assert "its timer in 24h" in team.cw("status", env={"CW_DATABASE_URL": team.url}).stdout
