"""Disk space that is set aside, so that Postgres can start on a full disk and delete a flood.

It is in two files. An automatic restart releases only the first, since whatever filled the disk may
still be at work. The second is for the operator's own commands.
"""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

PART_SIZE = 32 << 20
# Postgres stops when it cannot make its next log segment, which takes 16 MiB.
_FULL_BELOW = 20 << 20


def is_disk_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < _FULL_BELOW


class Ballast:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.parts = [folder / "ballast-1", folder / "ballast-2"]

    def set_aside(self) -> None:
        """As far as the disk has room to spare."""
        for part in reversed(self.parts):
            if not part.exists() and shutil.disk_usage(self.folder).free > 3 * PART_SIZE:
                with suppress(OSError), part.open("wb") as file:
                    if sys.platform == "linux":
                        os.posix_fallocate(file.fileno(), 0, PART_SIZE)
                    else:
                        file.write(os.urandom(PART_SIZE))

    def release_if_full(self, *, everything: bool) -> None:
        if is_disk_full(self.folder):
            for part in self.parts if everything else self.parts[:1]:
                part.unlink(missing_ok=True)
