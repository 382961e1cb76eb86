"""wakebus.yaml: finding it here, its settings in `settings`, and reading it in `reading`."""

import os
from pathlib import Path

FILE_NAME = "wakebus.yaml"


def find_config() -> Path | None:
    if named := os.environ.get("CW_CONFIG"):
        path = Path(named).expanduser().absolute()
        return path.parent.resolve() / path.name
    folder = Path.cwd()
    candidates = (parent / FILE_NAME for parent in (folder, *folder.parents))
    return next((path for path in candidates if path.is_file()), None)
