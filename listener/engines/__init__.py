"""The coding agents that a seat can run. Each is one module of `programs`, found by its name."""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .interface import Engine


def names() -> list[str]:
    """The values that a seat's `engine` setting may take."""
    return sorted(module.name for module in iter_modules([str(Path(__file__).parent / "programs")]))


def load(name: str) -> "type[Engine]":
    engine: type[Engine] = import_module(f".programs.{name}", __name__).ENGINE
    return engine
