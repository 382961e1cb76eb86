"""What the bus adds to waking an idle engine, and what `cw hook stop` costs."""

import json
import statistics
import subprocess
import sys
import time
from base64 import b64encode
from contextlib import ExitStack, contextmanager

import psutil
from websockets.sync.client import unix_connect

from tests.engines.seats import Agent
from tests.harness.cluster import Cluster
from tests.harness.team import Team, eventually
from wakebus.engines.http_client import HttpClient
from wakebus.engines.programs.claude import send_to_inbox

SAMPLES = 25
PAUSE = 0.4  # lets the terminal finish drawing, so that each wake starts from idle
TEXT = "A direct wake."
BARE_QUERY = "import sys, psycopg; psycopg.connect(sys.argv[1]).execute('SELECT 1').fetchone()"


@contextmanager
def claude_wake(agent, runner, conversation):
    [state] = agent.home.glob(".claude/sessions/*.json")
    inbox = json.loads(state.read_text())["messagingSocketPath"]
    yield lambda: send_to_inbox(inbox, TEXT)


@contextmanager
def codex_wake(agent, runner, conversation):
    path = f"{agent.team.home.nudge_socket(agent.session('id'))}c"
    with unix_connect(path, compression=None, max_queue=None) as connection:

        def send(method, **params):
            connection.send(json.dumps({"id": time.time_ns(), "method": method, "params": params}))

        send("initialize", clientInfo={"name": "benchmark", "version": "1"})
        connection.recv()
        prompt = [{"type": "text", "text": TEXT}]
        yield lambda: send("turn/start", threadId=conversation, input=prompt)


@contextmanager
def opencode_wake(agent, runner, conversation):
    terminal = next(child for child in runner.children() if "attach" in child.cmdline())
    login = f"wakebus:{terminal.environ()['OPENCODE_SERVER_PASSWORD']}"
    headers = {"Authorization": f"Basic {b64encode(login.encode()).decode()}"}
    with HttpClient(terminal.cmdline()[2], headers) as control:
        prompt = {"parts": [{"type": "text", "text": TEXT}]}
        yield lambda: control.call(f"/session/{conversation}/prompt_async", prompt)


@contextmanager
def reasonix_wake(agent, runner, conversation):
    folder = agent.team.home.seat_folder(agent.name)
    headers = {"Cookie": f"reasonix_token={(folder / 'token').read_text()}"}
    with HttpClient(f"http://{(folder / 'port').read_text().strip()}", headers) as control:
        yield lambda: control.call("/inbox/items", {"input": TEXT, "intent": "followup"})


DIRECT_WAKES = {
    "claude": claude_wake,
    "codex": codex_wake,
    "opencode": opencode_wake,
    "reasonix": reasonix_wake,
}


def time_until_request(agent, wake):
    requests = agent.model.requests
    seen = len(requests)
    began = time.perf_counter()
    wake()
    eventually(lambda: len(requests) > seen)
    return (requests[seen].arrived - began) * 1000


def come_to_rest(agent):
    time.sleep(PAUSE)
    agent.wait_until("idle")
    time.sleep(PAUSE)


def measure_wakes(team, engine):
    with ExitStack() as stack:
        agent = stack.enter_context(Agent(team, engine))
        agent.up(wake_limit="1000/1m").connect()
        agent.ask("Warm up")
        [runner] = psutil.Process(agent.session("pid")).children()
        [(conversation,)] = team.sql("SELECT conversation FROM wakebus.seat WHERE name = 'builder'")
        direct_wake = stack.enter_context(DIRECT_WAKES[engine](agent, runner, conversation))
        direct, by_mail = [], []
        for _ in range(SAMPLES):
            come_to_rest(agent)
            runner.suspend()  # so that its bookkeeping is not in the baseline
            direct.append(time_until_request(agent, direct_wake))
            runner.resume()
            come_to_rest(agent)
            by_mail.append(time_until_request(agent, lambda: agent.send("Go")))
    own, ours = statistics.median(direct), statistics.median(by_mail)
    print(
        f"send to idle {engine}'s model request: median {ours:.1f} ms, its own wake {own:.1f} ms,"
        f" difference {ours - own:.1f} ms (at most 20)"
    )


def measure_hook(team):
    team.up(["bob"])
    team.bus.handoff("bob", "Go")
    session = team.booted("bob")
    session.bus.inbox()
    commands = [["cw", "hook", "stop"], [sys.executable, "-c", BARE_QUERY, team.url]]
    taken = [[], []]
    for _ in range(SAMPLES):
        for command, times in zip(commands, taken, strict=True):
            began = time.perf_counter()
            ran = subprocess.run(command, env=session.env, capture_output=True, check=True)
            times.append((time.perf_counter() - began) * 1000)
            assert not ran.stderr, ran.stderr
    hook, bare = map(statistics.median, taken)
    print(
        f"cw hook stop: median {hook:.0f} ms, bare psycopg {bare:.0f} ms,"
        f" ratio {hook / bare:.2f} (at most 1.5)"
    )


def main():
    with Cluster() as cluster:
        for name in (*DIRECT_WAKES, "hook"):
            with cluster.database() as url, Team(cluster.folder / name, url) as team:
                if name == "hook":
                    measure_hook(team)
                else:
                    measure_wakes(team, name)


if __name__ == "__main__":
    main()
