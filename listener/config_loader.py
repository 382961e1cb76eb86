"""Reads wakebus.yaml in a process of its own.

Parsing a large file takes many times the memory of its settings, and Python would keep most of that
for as long as the listener runs.
"""

import pickle
import subprocess
import sys
from pathlib import Path

from wakebus.base.errors import BadUsage
from wakebus.base.python_command import python_module
from wakebus.config.settings import Config
from wakebus.home.location import Location


def load_apart(path: Path, copy: Path | None = None) -> tuple[Config, Location]:
    command = python_module(__name__, str(path), str(copy or path))
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise BadUsage(done.stderr.decode(errors="replace").strip())
    config: Config = pickle.loads(done.stdout)
    return config, Location.of(path, config)


if __name__ == "__main__":
    from wakebus.config.reading import read_config

    try:
        pickle.dump(read_config(*map(Path, sys.argv[1:])), sys.stdout.buffer)
    except BadUsage as error:
        sys.exit(str(error))
