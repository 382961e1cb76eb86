"""Imports point one way."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BARE_NAMES = ("listener", "supervisor")
FORBIDDEN = {
    "rfcgate": ("wakebus", "psycopg"),
    "wakebus": ("wakebus.listener", "wakebus.supervisor", "rfcgate"),
    "listener": ("wakebus.supervisor", "rfcgate"),
    "supervisor": ("wakebus.listener",),
}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", FORBIDDEN)
def test_a_package_imports_only_what_it_may(package):
    forbidden = tuple(f"{name}." for name in FORBIDDEN[package] + BARE_NAMES)
    paths = list((ROOT / package).rglob("*.py"))
    assert paths
    assert [
        (path.name, name)
        for path in paths
        for name in imported_names(path)
        if f"{name}.".startswith(forbidden)
    ] == []
