"""What a person runs by hand: one canary, or a test alert. Neither touches the incidents."""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from wakebus.base.errors import Refused, WakebusError
from wakebus.base.redaction import redact
from wakebus.config.supervisor import GitHub, SeatCanary
from wakebus.supervisor import canaries, claim_canary, paging
from wakebus.supervisor.results import Result, utc_now
from wakebus.supervisor.state import Notify
from wakebus.supervisor.text import moment, title
from wakebus.supervisor.watch import Watch


def run_canary(watch: Watch, name: str, seat: str | None) -> dict[str, Result]:
    if seat:
        grace = watch.settings.canaries.seats.get(seat, SeatCanary()).grace
        return {f"seat:{seat}": canaries.run_on_seat(watch, seat, grace)}
    if name == "claim":
        return {name: claim_canary.run(watch)}
    with watch.database() as database:
        hosts = [host.name for host in database.hosts().values() if not host.down]
    if not hosts:
        raise Refused("No host is up, so there is no listener to test. Run: cw up")
    with ThreadPoolExecutor(len(hosts)) as pool:
        results = pool.map(partial(canaries.run_on_host, watch, name), hosts)
        return {f"{name}:{host}": result for host, result in zip(hosts, results, strict=True)}


def send_test_alert(watch: Watch) -> Iterator[tuple[str, bool, str]]:
    """Yields each channel, whether it took the alert, and what to tell the person."""
    headline = f"[{watch.config.name}] Test alert"
    text = f"Sent with `cw alert` at {moment(utc_now())}. Nothing is wrong."
    command = paging.notify_command(watch)

    def to_inbox() -> str:
        paging.mail(watch, f"{headline}\n{text}", quiet=command is not None)
        return "sent to operator"

    def to_command(command: Notify) -> str:
        paging.notify(watch, command, f"{headline}\n{text}")
        return f"ran {command.argv[0]}"

    def to_github(github: GitHub) -> str:
        from wakebus.supervisor.tracker import Draft, Marker, Tracker

        marker = Marker("test", watch.config.name, secrets.token_hex(4))
        with Tracker(github.repo).explained() as tracker:
            draft = Draft(marker, title(headline), text, is_open=False)
            return f"opened and closed {tracker.put(draft, [], None, github.assignees).html_url}"

    channels: dict[str, Callable[[], str]] = {"inbox": to_inbox}
    if command:
        channels["notify"] = partial(to_command, command)
    if watch.settings.github:
        channels["github"] = partial(to_github, watch.settings.github)
    for channel, send in channels.items():
        try:
            yield channel, True, send()
        except WakebusError as error:
            yield channel, False, redact(str(error))
