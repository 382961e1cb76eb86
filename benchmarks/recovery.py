"""How soon waking resumes after an outage, and how soon a frozen connection is noticed."""

import os
import signal
import time

from tests.harness.cluster import Cluster, crash
from tests.harness.team import Team
from wakebus.base.processes import Process

_BACKEND = "SELECT pid FROM pg_stat_activity WHERE application_name = %s"


def seconds_until_booted(team):
    began = time.perf_counter()
    sent = team.bus.handoff("bob", "Go")
    bob = team.booted("bob")
    taken = time.perf_counter() - began
    bob.bus.reply(sent.id, "Done")
    bob.exit()
    return taken


def main():
    with Cluster() as cluster, cluster.database() as url, Team(cluster.folder / "t", url) as team:
        team.up(["bob"])
        taken = []
        for outage in (0.1, 0.4, 0.7, 1.3, 5, 20):
            crash(cluster.postgres)
            time.sleep(outage)
            cluster.postgres.start()
            taken.append(seconds_until_booted(team))
        print(f"Postgres back to a session running: worst {max(taken):.2f} s of 6 (within 2)")

        # Frozen just after a reconnect, when the next probe is furthest away.
        for connection in ("wakebus doorbell", "wakebus listener"):
            [frozen] = [Process.of(pid) for (pid,) in team.sql(_BACKEND, connection)]
            os.kill(frozen.pid, signal.SIGSTOP)
            try:
                taken = seconds_until_booted(team)
            finally:
                os.kill(frozen.pid, signal.SIGCONT)
            print(f"{connection} frozen, to a session running: {taken:.1f} s (within 30)")
            team.settle()
            team.sql(
                f"SELECT pg_terminate_backend(pid, 5000) FROM ({_BACKEND}) AS old",
                "wakebus doorbell",
            )
            team.settle()


if __name__ == "__main__":
    main()
