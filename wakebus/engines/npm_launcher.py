"""Some engines' npm command starts Node only to run a native program. A wake skips that."""

import shutil
from pathlib import Path

from wakebus.engines.interface import Engine


def native_program(engine: Engine) -> Path | None:
    """None unless the command is that launcher. A wrapper of the user's own must still run."""
    if not engine.native_in_npm:
        return None
    command = shutil.which(engine.program, path=engine.environment.get("PATH"))
    launcher = str(Path(command).resolve()) if command else ""
    prefix = launcher.removesuffix(f"/node_modules/{engine.package}/bin/{engine.program}.js")
    if prefix == launcher:
        return None
    # Where Node would look: among the package's own dependencies, then beside it.
    modules = Path(prefix, "node_modules")
    for folder in (modules / engine.package / "node_modules", modules):
        if found := list(folder.glob(engine.native_in_npm)):
            # With builds for several platforms, the launcher has to choose.
            return found[0] if len(found) == 1 else None
    return None
