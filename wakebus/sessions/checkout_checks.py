"""Whether the seats' worktrees can be made. `cw up` asks before it applies the file."""

from functools import cache
from pathlib import Path

from wakebus.base.errors import BadUsage, Refused
from wakebus.config.settings import Config
from wakebus.sessions.worktrees import Wanted, choose_base, source_of


def check_worktrees(config: Config, path: Path) -> None:
    @cache
    def check(folder: Path, base: str | None) -> None:
        choose_base(Wanted("SEAT", folder, base), source_of(folder))

    for name, seat in config.seats.items():
        try:
            if seat.worktree:
                check(seat.dir or path.parent, seat.base)
        except Refused as error:
            raise BadUsage(f"{path}: seats.{name}.worktree: {error}.") from None
