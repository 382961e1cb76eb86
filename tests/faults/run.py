"""Two hosts under steady traffic and seeded faults.

python -m tests.faults.run --faults 1000 --requests 100000 --seed 1
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import count as numbers
from pathlib import Path

from psycopg.rows import dict_row

from tests.faults import actors
from tests.faults.checker import History, violations
from tests.faults.faults import FAULTS
from tests.faults.spenders import CALLS, ENDLESS, WINDOW, Spender
from tests.harness.proxy import Proxy
from tests.harness.team import BIN, Team, eventually
from wakebus import Bus, Refused, Unreachable
from wakebus.db.embedded import EmbeddedPostgres
from wakebus.home.paths import Home

SEATS = {"a": ["lead-a", "helper-a", "solo-a"], "b": ["lead-b", "helper-b", "solo-b"]}
AGENTS = [seat for seats in SEATS.values() for seat in seats]
JOB_EVERY = 10
FAULT_EVERY = 0.6

_IN_PLAY = """
    SELECT count(*) FROM wakebus.agent_org_handoff
    WHERE is_open OR NOT seen
        OR unread AND NOT quiet AND kind <> 'report' AND recipient <> 'operator'"""


class FaultRun:
    def __init__(self, folder, seed, lasting_share=0.0):
        self.folder, self.seed, self.lasting_share = folder, seed, lasting_share
        self.random = random.Random(seed)
        self.journal = folder / "journal"
        self.postgres = EmbeddedPostgres(Home(folder / "db"))
        self.struck = Counter()
        self.hosts, self.proxies, self.spenders = [], [], []
        self.listeners, self.workers = {}, {}
        self._progress = 0.0
        self._is_over = False

    def run(self, faults, requests, patience=120):
        with ExitStack() as stack:
            self.postgres.start()
            stack.callback(self.postgres.stop)
            for name, seats in SEATS.items():
                proxy = stack.enter_context(
                    closing(Proxy(self.postgres.url, self.folder / f"to-{name}"))
                )
                host = stack.enter_context(Team(self.folder / name, proxy.url, host=name))
                agent = {"command": self._actor("agent")}
                spender = stack.enter_context(closing(Spender(host, f"spender-{name}")))
                host.write(
                    dict.fromkeys(seats, agent) | {spender.name: spender.settings},
                    wake_limit="9999/1m",
                    remind_after="2s",
                    send_limit={"messages": 1_000_000},
                )
                self.spenders.append(spender)
                host.up()
                self.hosts.append(host)
                self.proxies.append(proxy)

            pool = stack.enter_context(ThreadPoolExecutor())
            traffic = pool.submit(self._send, requests)
            spending = pool.submit(self._keep_spenders_busy, traffic.done)
            stack.callback(setattr, self, "_is_over", True)
            self._strike(faults, traffic)
            self._keep_running(spending.done, patience + requests / 50)
            traffic.result(), spending.result()
            with Bus.connect(self.postgres.url) as bus:
                # If it never comes to rest, the checker says what is left.
                with suppress(AssertionError):
                    self._keep_running(lambda: self._is_at_rest(bus), patience)
                return self._history(bus)

    def _actor(self, role):
        return [sys.executable, "-P", actors.__file__, role, str(self.journal)]

    def _restart_the_dead(self):
        """What a service manager would do."""
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        for number, host in enumerate(self.hosts):
            starting = self.listeners.get(number)
            if not host.listener and (not starting or starting.poll() is not None):
                with (host.folder / "restarts.log").open("a") as log:
                    self.listeners[number] = host.start(
                        BIN / "cw", "listen", stdout=log, stderr=log
                    )
            if number not in self.workers or self.workers[number].poll() is not None:
                self.workers[number] = host.start(*self._actor("worker"), **quiet)

    def _keep_running(self, until, timeout):
        eventually(lambda: self._restart_the_dead() or until(), timeout)

    def _strike(self, count, traffic):
        # Every kind comes first once, so that a short run has them all.
        plan = list(FAULTS)
        plan += self.random.choices(
            plan, [weight for weight, _ in FAULTS.values()], k=count - len(plan)
        )
        repairs = []

        def repair_what_is_due():
            for due, repair in [entry for entry in repairs if entry[0] <= time.monotonic()]:
                repairs.remove((due, repair))
                repair()

        for done, name in enumerate(plan, 1):
            self._progress = done / (count + 1)
            strike_at = time.monotonic() + FAULT_EVERY * self.random.uniform(0.3, 1.7)
            while time.monotonic() < strike_at or not (repair := FAULTS[name][1](self)):
                if time.monotonic() > strike_at + 1:  # no victim, so let more mail bring one
                    self._progress += 0.02 / count
                repair_what_is_due()
                self._restart_the_dead()
                time.sleep(0.02)
                if traffic.done():
                    traffic.result()  # raises what ended it
                assert time.monotonic() < strike_at + 120, f"found no way to {name}"
            self.struck[name] += 1
            repairs.append((time.monotonic() + self.random.uniform(0.1, 2), repair))
        self._keep_running(lambda: repair_what_is_due() or not repairs, 60)
        self._progress = float("inf")

    def _insist(self, step):
        while not self._is_over:
            try:
                return step()
            except Unreachable:
                time.sleep(0.1)
        raise InterruptedError

    def _keep_spenders_busy(self, is_done):
        """Every other request is endless, and is cancelled a little later."""

        def cancel(request):
            with suppress(Refused):  # it may have failed already
                bus.cancel(request)

        with Bus.connect(self.postgres.url) as bus:
            for number in numbers():
                sent = {}
                for spender in self.spenders:
                    body = f"{'spend' if number % 2 else ENDLESS} {number} {spender.name}"
                    sent[spender] = self._insist(partial(bus.handoff, spender.name, body, key=body))
                    actors.record(self.journal, sent=sent[spender].id, body=body)
                time.sleep(WINDOW)
                for spender, request in sent.items() if number % 2 == 0 else ():
                    self._insist(partial(cancel, request.id))
                    spender.forget(request.id)
                if is_done() or self._is_over:
                    return

    def _send(self, count):
        """Retries with a key, as a careful script would. It keeps pace with the faults."""
        choose = random.Random(self.seed)
        insist = self._insist

        with Bus.connect(self.postgres.url) as bus:
            for number in range(count):
                while number > self._progress * count and not self._is_over:
                    time.sleep(0.01)
                time.sleep(0.002)
                seat = choose.choice(AGENTS)
                body = (
                    f"ask helper-{choose.choice('ab')} {number}"
                    if "lead" in seat
                    else f"do {number}"
                )
                sent = insist(lambda seat=seat, body=body: bus.handoff(seat, body, key=body))
                actors.record(self.journal, sent=sent.id, body=body)
                if number % JOB_EVERY == 0:
                    [job] = insist(lambda: bus.enqueue("jobs", "render"))
                    actors.record(self.journal, enqueued=job)
                if choose.random() < 0.01:
                    with suppress(Refused, Unreachable):  # it may have been answered already
                        bus.cancel(sent.id)

    def _is_at_rest(self, bus):
        time.sleep(0.3)
        return bus.caller.connection.execute(_IN_PLAY).fetchone() == (0,) and not bus.jobs(
            "jobs", limit=1
        )

    def _history(self, bus):
        # The journal first: whatever it holds must then be in the tables.
        journal = [json.loads(line) for line in self.journal.read_text().splitlines()]
        rows = bus.caller.connection.cursor(row_factory=dict_row)
        columns = (
            "id, kind, sender, recipient, left(body, 40) AS body, reply_to, outcome, quiet, unread"
        )
        return History(
            journal=journal,
            mail={
                m["id"]: m for m in rows.execute(f"SELECT {columns} FROM wakebus.agent_org_handoff")
            },
            sessions=rows.execute(
                "SELECT id, seat, date_part('epoch', started_at) AS started_at,"
                " date_part('epoch', ended_at) AS ended_at FROM wakebus.session"
            ).fetchall(),
            agents={*AGENTS, *(spender.name for spender in self.spenders)},
            model_calls={spender.name: sorted(spender.calls) for spender in self.spenders},
            budget=(CALLS, WINDOW),
            jobs_left={job.id for job in bus.jobs("jobs")},
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--faults", 1000), ("--requests", 100_000), ("--seed", 1)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="wb-", dir="/tmp") as folder:
        run = FaultRun(Path(folder), options.seed, lasting_share=0.1)
        history = run.run(options.faults, options.requests, patience=600)
    found = violations(history)
    outcomes = Counter(
        mail["outcome"] for mail in history.mail.values() if mail["kind"] == "request"
    )
    print(f"{run.struck.total()} faults in {time.monotonic() - began:.0f} s: {dict(run.struck)}")
    print(f"{len(history.mail)} messages, of which {outcomes.total()} requests: {dict(outcomes)}")
    print(f"{len(history.sessions)} sessions, {len(list(history.entries('enqueued')))} jobs")
    print(f"{sum(map(len, history.model_calls.values()))} model calls")
    print(f"{len(found)} violations", *found[:20], sep="\n")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
