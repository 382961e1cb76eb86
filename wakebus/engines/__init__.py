"""The coding agents that a seat can run. Each is one module of `programs`, found by its name."""

from importlib import import_module
from typing import get_args

from wakebus.base.python_command import python_module
from wakebus.config.settings import EngineName
lazy from wakebus.engines.interface import Engine

# Their programs report no usage, so what they spend is unknown.
UNMETERED = {"zulu"}


def names() -> list[str]:
    return list(get_args(EngineName))


def load(name: str) -> type[Engine]:
    engine: type[Engine] = import_module(f"{__name__}.programs.{name}").ENGINE
    return engine


def runner_command() -> list[str]:
    """The process behind an engine seat's session."""
    return python_module(__name__)
