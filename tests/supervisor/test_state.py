from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from wakebus.base.errors import Refused
from wakebus.supervisor.state import Store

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


def test_concurrent_edits_lose_nothing(store):
    def add(number):
        with Store(store.folder).edit() as state:
            state.hosts.append(str(number))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(80)))
    assert sorted(map(int, store.read().hosts)) == list(range(80))


def test_a_newer_file_is_refused_and_left_alone(store):
    write(store, '{"version": 2, "checks": 5}')
    with pytest.raises(Refused, match="newer wakebus"), store.edit():
        pass
    assert store.path.read_text() == '{"version": 2, "checks": 5}'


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
