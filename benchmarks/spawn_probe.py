"""Runs a listener, wakebus's or the bare floor's, and prints when each session has been started.

python -m benchmarks.spawn_probe wakebus | floor URL
"""

import json
import select
import subprocess
import sys
import time

import psycopg

SESSION = ["/bin/cat", "gate"]  # exits with 0 once the benchmark opens that pipe


class TimedPopen(subprocess.Popen):
    def __init__(self, argv, **options):
        super().__init__(argv, **options)
        if list(argv) == SESSION:
            started = time.perf_counter()
            token = (options.get("env") or {}).get("CW_TOKEN")
            print(json.dumps([started, token]), flush=True)


def bare_listener(url):
    """The least that could work: LISTEN, one durable claim, spawn."""
    connection = psycopg.connect(url, autocommit=True, prepare_threshold=0)
    connection.execute("LISTEN floor")
    print("ready", flush=True)
    while True:
        select.select([connection.fileno()], [], [])
        connection.pgconn.consume_input()
        while ring := connection.pgconn.notifies():
            claim = "UPDATE floor SET claimed = true WHERE id = %s AND NOT claimed RETURNING body"
            connection.execute(claim, (int(ring.extra),)).fetchall()
            TimedPopen(SESSION, start_new_session=True).wait()


if __name__ == "__main__":
    if sys.argv[1] == "floor":
        bare_listener(sys.argv[2])
    else:
        from wakebus.cli import cw

        subprocess.Popen = TimedPopen
        cw(["listen"])
