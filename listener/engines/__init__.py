"""The coding agents that a seat can run. Each is one module of `programs`, found by its name."""

from pathlib import Path
from pkgutil import iter_modules


def names() -> list[str]:
    """The values that a seat's `engine` setting may take."""
    return sorted(module.name for module in iter_modules([str(Path(__file__).parent / "programs")]))
