"""Which version of an engine's program is installed, and whether wakebus can drive it."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

lazy from packaging.version import Version

from wakebus.base.errors import Refused
from wakebus.engines.interface import Engine

VERSION_SECONDS = 30


def install_command(engine: type[Engine]) -> str:
    pin = f"@{engine.tested_version}" if engine.unsupported_from else ""
    return f"npm install -g {engine.package}{pin}"


def installed_version(program: Path | str, environment: Mapping[str, str]) -> Version:
    """Raises Refused if the program does not tell."""
    try:
        ran = subprocess.run(
            [program, "--version"],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=VERSION_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refused(f"{program} does not run: {error}") from None
    found = re.search(r"\d+\.\d+\.\d+", ran.stdout)
    if ran.returncode != 0 or not found:
        said = (ran.stderr or ran.stdout).strip()[-200:]
        raise Refused(f"{program} does not tell its version: {said}")
    return Version(found[0])


def why_unsupported(engine: type[Engine], version: Version) -> str | None:
    if not engine.unsupported_from or version < Version(engine.unsupported_from):
        return None
    return (
        f"{engine.program} is version {version}, and wakebus cannot drive "
        f"{engine.program} {engine.unsupported_from} or later"
    )
