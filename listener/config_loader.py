"""Reads wakebus.yaml in a process of its own.

Parsing a large file takes many times the memory of its settings, and Python would keep most of that
for as long as the listener runs.
"""

import pickle
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from wakebus.base.errors import BadUsage
from wakebus.base.python_command import python_module
from wakebus.config.settings import Config
from wakebus.home.location import Location, applied_copy
from wakebus.home.paths import write_private
lazy from wakebus.config.reading import read_config


class Loaded(NamedTuple):
    config: Config
    location: Location
    text: bytes

    def record_as_applied(self) -> None:
        self.location.record()
        write_private(applied_copy(self.location.config_path), self.text)


def load_apart(path: Path, copy: Path | None = None) -> Loaded:
    """With `copy`, reads that as if it stood at `path`."""
    # Read once, so that the text that is recorded is the text that was parsed.
    try:
        text = (copy or path).read_bytes()
    except OSError as error:
        raise BadUsage(f"Cannot read {path}: {error.strerror}.") from None
    done = subprocess.run(python_module(__name__, str(path)), input=text, capture_output=True)
    if done.returncode:
        raise BadUsage(done.stderr.decode(errors="replace").strip())
    config: Config = pickle.loads(done.stdout)
    return Loaded(config, Location.of(path, config), text)


if __name__ == "__main__":
    try:
        pickle.dump(read_config(Path(sys.argv[1]), Path("/dev/stdin")), sys.stdout.buffer)
    except BadUsage as error:
        sys.exit(str(error))
