"""Reading a log while it is written and rotated."""

import codecs
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path

PAUSE = 0.2


def _open(log: Path) -> BufferedReader | None:
    try:
        return log.open("rb")
    except FileNotFoundError:
        return None


def _chunks(log: Path, last_lines: int | None, goes_on: Callable[[], bool]) -> Iterator[bytes]:
    file = _open(log)
    try:
        lines: deque[bytes] = deque(maxlen=last_lines)
        if earlier_part := _open(log.with_suffix(".log.1")):
            with earlier_part:
                lines.extend(earlier_part)
        lines.extend(file or ())
        yield b"".join(lines)

        is_live = goes_on()
        while is_live:
            is_live = goes_on()
            time.sleep(PAUSE)  # after the last look too, for what is still on its way to the log
            successor = _open(log)
            if file:
                yield file.read()
            if file and successor and os.path.sameopenfile(file.fileno(), successor.fileno()):
                successor.close()
            elif successor:
                if file:
                    file.close()
                file = successor
                yield file.read()
    finally:
        if file:
            file.close()


def follow(log: Path, last_lines: int | None, goes_on: Callable[[], bool]) -> Iterator[str]:
    """The log's last lines, or all with None, and then what is added while `goes_on()`."""
    return codecs.iterdecode(_chunks(log, last_lines, goes_on), "utf-8", "replace")
