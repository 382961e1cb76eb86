"""The board's keys as files. Each step names its keys after its seats."""

import os
from functools import partial
from pathlib import Path

from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    Bus,
    Seat,
    becomes,
    eventually,
    same,
    step,
)


def _text(path: Path) -> str | None:
    try:
        return path.read_text()
    except FileNotFoundError:
        return None


def _mirrored(bus: Bus, key: str, value: str) -> Path:
    bus.operator.board.set(key, value)
    becomes(partial(_text, path := bus.folder / "board" / key), value)
    return path


def _value(bus: Bus, key: str) -> str | None:
    return bus.operator.board.get(key).value


def _catch_up(bus: Bus, seat: Seat) -> None:
    """Returns once the listener has dealt with the saves so far."""
    for _ in range(2):  # it takes the newest first, so one round could overtake them
        (bus.folder / "board" / f"marker-{seat}").write_text(marker := os.urandom(4).hex())
        becomes(partial(_value, bus, f"marker-{seat}"), marker)


@step(bob={"watch": ["SEAT/plan"]})
def a_new_file_is_a_write_that_wakes_the_watchers(bus: Bus, bob: Seat) -> None:
    (bus.folder / "board" / bob).mkdir()
    (bus.folder / "board" / bob / "plan").write_bytes("\ufeffcafé\r\n".encode())
    entry = bob.booted().bus.board.get(f"{bob}/plan")
    same((entry.value, entry.author, entry.version), ("café\n", "file@rehearsal", 1))


@step(key=HUMAN)
def a_file_follows_its_key_and_only_a_change_is_a_write(bus: Bus, key: Seat) -> None:
    path = _mirrored(bus, key, "first\n")
    for name in (".{}.swp", "{}~", "#{}#", "{}.bak", "{}.swp", "{}.orig", "{}.tmp"):
        path.with_name(name.format(key)).write_text("scratch")
    path.write_bytes(b"\xef\xbb\xbffirst\r\n")
    _catch_up(bus, key)
    path.write_text("first")
    _catch_up(bus, key)
    same([(it.key, it.version) for it in bus.operator.board.list(key)], [(key, 1)])
    path.with_name(f".{key}.swp").replace(path)
    becomes(partial(_value, bus, key), "scratch")
    path.unlink()
    becomes(partial(_text, path), "scratch")
    path.chmod(0o640)
    same(_mirrored(bus, key, "third").stat().st_mode & 0o777, 0o640)
    bus.operator.board.delete(key)
    becomes(partial(_text, path), None)
    same((len(bus.operator.board.history(key)), key.alerts()), (4, []))


@step(key=HUMAN)
def a_file_is_one_write_when_it_is_closed_and_an_error_if_empty(bus: Bus, key: Seat) -> None:
    path = _mirrored(bus, key, "first\n")
    path.write_text("")
    eventually(lambda: bus.operator.board.get(key).error, "the error of an empty file")
    with path.open("w") as output:
        print("half", end="", file=output, flush=True)
        _catch_up(bus, key)
        same(_value(bus, key), "first\n")
        print(" and the rest", file=output)
    becomes(partial(_value, bus, key), "half and the rest\n")
    same(bus.operator.board.get(key).version, 2)


@step(key=HUMAN)
def a_save_that_is_behind_its_key_becomes_a_conflict(bus: Bus, key: Seat) -> None:
    path = _mirrored(bus, key, "first\n")
    with path.open("a") as output:
        bus.operator.board.set(key, "from the bus")
        _catch_up(bus, key)
        output.write("appended\n")
    becomes(partial(_value, bus, f"{key}.conflict"), "first\nappended\n")
    becomes(partial(_text, path), "from the bus")
    same((_value(bus, key), len(key.alerts())), ("from the bus", 1))


@step(key=HUMAN)
def a_link_or_a_file_that_cannot_be_a_value_is_left_alone(bus: Bus, key: Seat) -> None:
    link, binary, large, misnamed = (bus.folder / "board" / f"{key}-{name}" for name in "abc?")
    misnamed.write_text("text")
    os.mkfifo(pipe := link.with_name(f"{key}-pipe"))
    (private := bus.folder / key).write_text("private")
    link.symlink_to(private)
    binary.write_bytes(b"\xff\x00")
    large.write_text("x" * (2**20 + 1))
    for path in (link, binary, large, misnamed, pipe):
        eventually(partial(bus.alerts, path.name), "an alert that names the file")
    same(bus.operator.board.list(key), [])
    (outside := bus.folder / f"{key}-outside").mkdir()
    link.with_name(f"{key}-folder").symlink_to(outside)
    for linked in (link.name, f"{key}-folder/file"):
        bus.operator.board.set(linked, "through the link")
    _catch_up(bus, key)
    same(list(outside.iterdir()), [])
    same((private.read_text(), binary.read_bytes()), ("private", b"\xff\x00"))


@step(key=HUMAN)
def a_save_from_an_editor_that_missed_a_write_is_pointed_out(bus: Bus, key: Seat) -> None:
    _mirrored(bus, key, "one\ntwo\n")
    _mirrored(bus, key, "one\ntwo\nfrom the bus\n").write_text("one\ntwo\nfrom the editor\n")
    becomes(partial(_value, bus, key), "one\ntwo\nfrom the editor\n")
    eventually(key.alerts, "an alert about the lost write")


@step(key=HUMAN)
def saving_the_same_text_keeps_a_promise_or_clears_an_error(bus: Bus, key: Seat) -> None:
    path = _mirrored(bus, nested := f"{key}/below/result", "green")
    for version in (2, 3):
        _catch_up(bus, key)
        if version == 2:
            bus.acting_as(key).board.promise(nested)
        else:
            bus.operator.board.set(f"{nested}.error", "it failed")
        path.write_text("green")
        becomes(lambda: bus.operator.board.get(nested).version, version)
    same(bus.operator.board.get(nested)[-2:], (None, []))


@step(key=HUMAN)
def a_folder_can_be_moved_in_and_gives_way_to_a_key_once_empty(bus: Bus, key: Seat) -> None:
    (prepared := bus.folder / key).mkdir()
    (prepared / "plan").write_text("moved in")
    moved = prepared.rename(bus.folder / "board" / key)
    becomes(partial(_value, bus, f"{key}/plan"), "moved in")
    bus.operator.board.delete(f"{key}/plan")
    becomes(partial(_text, moved / "plan"), None)
    bus.operator.board.set(key, "a file now")
    eventually(moved.is_file, "a file in place of the folder")


@step(key=HUMAN)
def a_key_that_is_named_like_a_backup_is_mirrored_both_ways(bus: Bus, key: Seat) -> None:
    _mirrored(bus, f"{key}.bak", "first").write_text("second")
    becomes(partial(_value, bus, f"{key}.bak"), "second")
