import pytest

from wakebus.config.supervisor import AckCanary, Canaries, Canary
from wakebus.console.health import CanaryRun, canary_trouble
from wakebus.console.status import HostStatus

OFF = dict.fromkeys(("boot", "claim", "reminder", "reclaim"), Canary(enabled=False))
TWO_TURNS = 2 * 15 * 60 + 2 * 8


def host(name, state="listening"):
    return HostStatus(name, state, 1, None, None)


@pytest.mark.parametrize(
    ("history", "trouble"),
    [
        ([], "has not passed yet"),
        ([(TWO_TURNS, "ok")], None),
        ([(TWO_TURNS + 1, "ok")], "last ran 30m ago"),
        ([(9, "ok"), (1, "failing")], "failed at the ack stage"),
        ([(9, "failing"), (1, "ok")], None),
        ([(9, "failing"), (1, "skipped")], "failed at the ack stage"),
        ([(TWO_TURNS + 1, "ok"), (1, "skipped")], "last ran 30m ago"),
    ],
)
def test_a_canary_must_have_passed_its_last_run_and_recently(history, trouble):
    runs = {("ack", "a"): [CanaryRun(age, status, "ack", 1) for age, status in history]}
    found = canary_trouble(Canaries(**OFF), [host("a"), host("laptop", "away")], runs)
    assert (found and found.headline) == (trouble and f"The ack canary on a {trouble}")


def test_no_canaries_are_no_proof():
    assert canary_trouble(Canaries(ack=AckCanary(enabled=False), **OFF), [host("a")], {})
