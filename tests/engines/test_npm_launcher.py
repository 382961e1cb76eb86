"""Which program a booted turn starts."""

import os
from types import SimpleNamespace

import pytest

from tests.engines import homes
from wakebus.engines import load
from wakebus.engines.npm_launcher import native_program

LAUNCHER = "node_modules/reasonix/bin/reasonix.js"
BESIDE = "node_modules/@reasonix/cli-linux-x64/bin/reasonix"
INSIDE = f"node_modules/reasonix/{BESIDE}"


def found_on(path, engine="reasonix"):
    kind = load(engine)
    facts = {name: getattr(kind, name) for name in ("program", "package", "native_in_npm")}
    return native_program(SimpleNamespace(environment={"PATH": str(path)}, **facts))


@pytest.mark.parametrize(
    ("command", "others", "expected"),
    [
        (LAUNCHER, [BESIDE], BESIDE),
        (LAUNCHER, [BESIDE, INSIDE], INSIDE),  # as `npm install -g` puts it
        (LAUNCHER, [BESIDE, BESIDE.replace("linux", "darwin")], None),
        (LAUNCHER, [], None),
        ("my-wrapper.sh", [LAUNCHER, BESIDE], None),
    ],
)
def test_only_npm_s_own_launcher_is_skipped(tmp_path, command, others, expected):
    for name in (command, *others):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch(0o700)
    (tmp_path / "reasonix").symlink_to(command)
    assert found_on(tmp_path) == (expected and tmp_path.resolve() / expected)


def test_a_missing_engine_has_no_native_program(tmp_path):
    assert found_on(tmp_path) is None


@pytest.mark.parametrize("engine", ["codex", "reasonix"])
def test_the_tested_releases_have_one(engine):
    homes.require_engine(engine)
    program = found_on(homes.INSTALLED, engine)
    assert os.access(program, os.X_OK)
    with program.open("rb") as file:
        assert file.read(2) != b"#!"
