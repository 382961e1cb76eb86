from tests.console.dashboard.served import Served
from tests.console.scenes import ONLY_ACK, delegation
from tests.harness.team import eventually


def test_health_needs_a_canary_to_have_passed_recently(team):
    *_, builder = delegation(team, host="alpha", supervisor={"canaries": ONLY_ACK})
    team.bus.enqueue("renders", "a")
    served = Served(team)
    unproven = served.get("/healthz")
    assert unproven.status_code == 503
    assert unproven.json()["reason"] == "No canary runs, so nothing shows that waking works"

    team.cw("monitor", "--once")
    eventually(lambda: served.get("/healthz").ok)
    assert {
        ("wakebus_healthy",): 1,
        ("wakebus_listener_up", "alpha"): 1,
        ("wakebus_seats", "waiting"): 1,
        ("wakebus_seat_tokens_total", "input", "lead"): 12_000,
        ("wakebus_open_requests",): 2,
        ("wakebus_needs_you", "question"): 0,
        ("wakebus_jobs", "renders", "ready"): 1,
        ("wakebus_canary_ok", "ack", "alpha"): 1,
    }.items() <= served.samples().items()

    builder.bus.session.ask_permission("Bash", {"command": "make test"})
    eventually(lambda: served.samples()["wakebus_needs_you", "approval"] == 1)
    assert served.get("/healthz").ok

    team.sql("UPDATE wakebus.canary_run SET at = at - interval '1 hour'")
    eventually(lambda: served.get("/healthz").status_code == 503)
    assert served.samples()["wakebus_healthy",] == 0

    team.sql("SELECT wakebus.record_canary('ack', 'alpha', 'ack', NULL, '1s')")
    eventually(lambda: '<rect class="bad"' in served.get("/health").text)
    assert "<h1>The ack canary on alpha failed at the ack stage" in served.get("/").text
