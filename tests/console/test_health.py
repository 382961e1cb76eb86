from collections import Counter

import pytest

from wakebus.console.health import verdict, why_unhealthy
from wakebus.console.status import CanaryStatus, HostStatus, Status

from .scenes import ONLY_ACK

TWO_TURNS = 2 * 15 * 60 + 2 * 40
HOSTS = [HostStatus("a", "listening", 1, None, None), HostStatus("laptop", "away", 1, None, None)]


@pytest.mark.parametrize(
    ("age", "trouble"), [(TWO_TURNS, None), (TWO_TURNS + 1, "The ack canary on a last ran 31m ago")]
)
def test_a_canary_may_miss_one_turn_and_an_absent_hosts_does_not_count(age, trouble):
    canaries = [
        CanaryStatus("ack", "a", TWO_TURNS, age, "ok", None),
        CanaryStatus("ack", "laptop", TWO_TURNS, None, None, None),
    ]
    assert why_unhealthy(Status(hosts=HOSTS, canaries=canaries)) == trouble


def test_a_canary_must_have_passed_its_last_run_that_was_not_skipped(team):
    team.up([], host="a", supervisor={"canaries": ONLY_ACK})
    team.cw("monitor", "--once")
    for history, trouble in [
        ([], "has not passed yet"),
        ([(9, "ok"), (1, "failing")], "failed at the ack stage"),
        ([(9, "failing"), (1, "ok")], None),
        ([(9, "failing"), (1, "skipped")], "failed at the ack stage"),
        ([(TWO_TURNS + 1, "ok"), (1, "skipped")], "last ran 31m ago"),
    ]:
        team.sql("DELETE FROM wakebus.canary_run")
        for age, result in history:
            team.sql(
                "INSERT INTO wakebus.canary_run (canary, host, at, status, stage) "
                "VALUES ('ack', 'a', now() - %s * interval '1s', %s, 'ack')",
                age,
                result,
            )
        status = Status()
        status.read_bus(team.bus, 1)
        status.read_canaries(team.bus)
        assert [canary.max_age for canary in status.canaries] == [TWO_TURNS]
        assert why_unhealthy(status) == (trouble and f"The ack canary on a {trouble}")
        assert verdict(status).headline == (why_unhealthy(status) or "Working")


def test_no_canaries_are_no_proof():
    assert why_unhealthy(Status(hosts=HOSTS, canaries=[]))


def test_work_that_needs_a_person_is_in_the_verdict_and_leaves_the_bus_healthy():
    passed = CanaryStatus("claim", None, 60, 1, "ok", None)
    status = Status(hosts=HOSTS, canaries=[passed], need_counts=Counter(held=1))
    assert (verdict(status).tone, why_unhealthy(status)) == ("warning", None)
