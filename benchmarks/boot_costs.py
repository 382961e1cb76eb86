"""What a running engine session pays wakebus: time for each tool call, and memory."""

import json
import statistics
import subprocess
from itertools import count

import psutil

from benchmarks.boot_turns import SEATS
from benchmarks.boot_users import now
from wakebus import Bus
from wakebus.host.daemons import find_daemon

CALLS = 200
MB = 1e6


def _runners(team):
    pids = team.sql("SELECT pid FROM wakebus.session WHERE running")
    return [psutil.Process(pid) for (pid,) in pids]


class Client:
    """Writes and reads MCP's lines itself, so that no client library's time is counted."""

    def __init__(self, server):
        self._server, self._ids = server, count()
        client = {"name": "benchmark", "version": "1"}
        self._ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._write({"method": "notifications/initialized"})

    def _write(self, message):
        self._server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self._server.stdin.flush()

    def _ask(self, method, **params):
        self._write({"id": next(self._ids), "method": method, "params": params})
        return json.loads(self._server.stdout.readline())["result"]

    def call(self, tool, **arguments):
        result = self._ask("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result


def tool_calls(on_bus):
    """Yields each call's name, with its median seconds through MCP and through a `Bus`."""
    requests = on_bus.hold(["lead"])
    [runner] = _runners(on_bus.team)
    env = next(child.environ() for child in runner.children() if "CW_TOKEN" in child.environ())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(["cw", "mcp"], env=env, **pipes) as server,
        Bus.connect(env["CW_DATABASE_URL"], token=env["CW_TOKEN"]) as bus,
    ):
        client = Client(server)
        calls = {
            "handoff": (
                lambda: client.call("handoff", to="operator", body="Hello.", kind="report"),
                lambda: bus.handoff("operator", "Hello.", kind="report"),
            ),
            "inbox": (lambda: client.call("inbox"), bus.inbox),
            "team": (lambda: client.call("team"), bus.team),
        }
        for name, ways in calls.items():
            taken = [], []
            for _ in range(CALLS):
                for way, times in zip(ways, taken, strict=True):
                    began = now()
                    way()
                    times.append(now() - began)
            yield name, *map(statistics.median, taken)
    on_bus.finish(*requests)


def _megabytes(processes):
    return sum(process.memory_full_info().pss for process in processes) / MB


def idle_memory(team):
    """The warm process and its spare forks."""
    warm = psutil.Process(find_daemon(team.home, "warm").pid)
    return _megabytes([warm, *warm.children()])


def session_memory(on_bus, sessions):
    """For each session: its runner (which serves MCP and writes the log), stub and guard."""
    requests = on_bus.hold(SEATS[:sessions])
    runners = _runners(on_bus.team)
    below_runners = [child for runner in runners for child in runner.children(recursive=True)]
    stubs = [process for process in below_runners if process.cmdline()[:1] == ["cw mcp"]]
    forked = [runner for runner in runners if "wakebus.engines.warm" in runner.cmdline()]
    assert len(forked) == sessions, "a session was not forked from the warm process"
    guards = [process for process in below_runners if process.name() == "sh"]
    each = _megabytes({*runners, *stubs, *guards}) / sessions
    on_bus.finish(*requests)
    return each
