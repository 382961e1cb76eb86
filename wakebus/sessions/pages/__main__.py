"""The session that the listener starts for a person's waking mail. It sends one page.

Its arguments are the bus's home and the applied copy of its config.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from wakebus.base.errors import Unreachable, WakebusError
from wakebus.client.bus import Bus
from wakebus.config.notify import apprise_url
from wakebus.config.reading import read_config
from wakebus.config.settings import Config
from wakebus.home.paths import Home
from wakebus.sessions.pages import GATHER_SECONDS, QUIET_SECONDS
from wakebus.sessions.pages.delivery import dashboard_link, deliver, secrets_to_hide
from wakebus.sessions.pages.wording import (
    ALONE,
    AMONG_OTHERS,
    MOST_ENTRIES,
    UnpagedMail,
    Wording,
    page,
)


def _gather(bus: Bus) -> list[int]:
    """The mail to page about, once no more is coming."""
    deadline, seen = time.monotonic() + GATHER_SECONDS, set[int]()
    while True:
        ids = [mail_id for (mail_id,) in bus.caller.call("unpaged_ids")]
        if seen.issuperset(ids) or time.monotonic() > deadline:
            return ids
        seen.update(ids)
        time.sleep(QUIET_SECONDS)


def _write(bus: Bus, config: Config, home: Home, ids: list[int]) -> tuple[str, str] | None:
    """None if all that they are about has been dealt with."""
    mail = [UnpagedMail(*row) for row in bus.caller.call("mail_to_page", ids[:MOST_ENTRIES])]
    width = ALONE if len(ids) == 1 else AMONG_OTHERS
    wording = Wording(bus.seat, home, secrets_to_hide(config, os.environ), width)
    # An approval's notice has only the start of its call, and may be out of date.
    others = [it for it in mail if (it.kind, it.sender) != ("approval", "wakebus")]
    entries = [wording.of_mail(it) for it in others]
    if others != mail:
        newest = bus.approvals.pending()[::-1][: MOST_ENTRIES - len(others)]
        entries += map(wording.of_approval, newest)
    total = len(ids) - len(mail) + len(entries)
    return page(entries, total, dashboard_link(config)) if total else None


def main(home: Home, applied_copy: Path) -> None:
    # A large team's file takes long to parse, so that is done during the wait.
    reading = ThreadPoolExecutor().submit(read_config, Path(os.environ["CW_CONFIG"]), applied_copy)
    wake = sys.stdin.read().strip()
    ids: list[int] = []
    written: tuple[str, str] | None = ("You have mail", "Read it: cw inbox")
    try:
        with Bus.connect() as bus:
            ids = _gather(bus)
            written = _write(bus, reading.result(), home, ids)
            wake = bus.caller.value("current_wake_text") or wake
    except WakebusError as error:
        print(f"The page says only that there is mail: {error}", flush=True)
    if written:
        config, (title, body) = reading.result(), written
        seat = config.seats[os.environ["CW_SEAT"]]
        # A command's first line is the wake text, which scripts may parse.
        first_line = f"[{config.name}] {title}" if apprise_url(seat) else wake
        try:
            deliver(seat, f"{first_line}\n{body}", Path.cwd(), os.environ, quietly=False)
        except Unreachable as error:
            sys.exit(str(error))
    with suppress(WakebusError), Bus.connect() as bus:
        bus.caller.call("mark_paged", ids)


if __name__ == "__main__":
    main(Home(Path(sys.argv[1])), Path(sys.argv[2]))
