import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from wakebus.base.errors import Refused
from wakebus.supervisor.github_issues import publishing
from wakebus.supervisor.store import Store

FIRST_RELEASE = """{"version": 1,
  "checks": {"database": {"status": "failing", "at": "2030-01-01T00:00:00Z"}},
  "incidents": [{"id": "a", "problem": {"key": "database", "title": "Down", "lingers": "P0D"},
                 "spans": [{"start": "2030-01-01T00:00:00Z", "end": null}], "issue": 7}]}"""


def write(store, text):
    store.folder.mkdir()
    store.path.write_text(text)


def test_the_first_releases_file_opens(store):
    write(store, FIRST_RELEASE)
    [incident] = store.read().open_incidents()
    assert (incident.issue, incident.spans[0].start) == (7, datetime(2030, 1, 1, tzinfo=UTC))


def test_a_file_that_the_first_release_wrote_opens_whole(store):
    text = (Path(__file__).parent / "released/state-1.json").read_text()
    write(store, text)
    with store.edit() as state:
        state.hosts.append("beta")
    old, state = json.loads(text), store.read()
    new = json.loads(msgspec.json.encode(state))

    assert len(old["incidents"]) == 3
    for was, now in zip(old["incidents"], new["incidents"], strict=True):
        assert now["delivered"] == {"inbox": was["mailed"], "notify": was["notified"]}
        assert now["problem"]["fix"] == was["problem"].pop("mend")
        assert was["problem"].items() <= now["problem"].items()
        assert all(now[name] == was[name] for name in ("id", "spans", "issue", "issue_url"))
    outages = {it.problem.key for it in state.incidents if it.problem.is_outage}
    assert outages == {"waking:alpha", "trigger"}
    assert [it["fix"] for it in new["debt"]] == [it["mend"] for it in old["debt"]]
    assert state.checks["sweep"].standing[0].fix == "Run: cw db migrate"
    assert new["checks"].keys() == old["checks"].keys()
    assert all(new[name] == old[name] for name in ("silence", "expected_since", "exits_seen"))
    assert state.publishing.heartbeat_issue == old["publishing"]["beacon_issue"]
    assert not publishing.has_news("test", state)


def test_concurrent_edits_lose_nothing(store):
    def add(number):
        with Store(store.folder).edit() as state:
            state.hosts.append(str(number))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(80)))
    assert sorted(map(int, store.read().hosts)) == list(range(80))


def test_a_newer_file_is_refused_and_left_alone(store):
    write(store, '{"version": 3, "checks": 5}')
    with pytest.raises(Refused, match="newer wakebus"), store.edit():
        pass
    assert store.path.read_text() == '{"version": 3, "checks": 5}'


def test_a_damaged_file_is_reported_to_readers_and_set_aside_by_the_supervisor(store):
    write(store, '{"version": 1, "inci')
    with pytest.raises(Refused, match="damaged"):
        store.read()
    with store.edit() as state:
        state.hosts = ["a"]
    assert store.read().hosts == ["a"]
    assert store.path.with_suffix(".damaged").read_text() == '{"version": 1, "inci'


def test_state_that_cannot_be_written_is_held_until_it_can(store):
    obstacle = store.path.with_suffix(".new")
    obstacle.mkdir(parents=True)
    with store.edit() as state:
        state.hosts = ["a"]
    assert store.read().hosts == ["a"]
    obstacle.rmdir()
    with store.edit():
        pass
    assert Store(store.folder).read().hosts == ["a"]
