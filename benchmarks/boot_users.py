"""A real engine with a scripted model, run by a bus or bare.

Both ways, a turn is three model calls with two tool calls between them. A bare engine has no MCP
server, so its tool calls name a tool that does not exist, and cost next to nothing. After
`add_canned_tools` it makes the same calls as on the bus, to a server that does no work.
"""

import json
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from queue import Queue

from tests.engines import homes
from tests.engines.colleague import MAIL, WAKE
from tests.engines.dialects import Call
from tests.engines.model import Model
from wakebus.engines.programs.reasonix_events import BUS_TOOLS
from wakebus.mcp.stdio import LISTED_TOOLS

PATIENCE = 180
BARE_PROMPT = "A turn by hand."
CONVERSATION = re.compile(r'"(?:session_id|thread_id|sessionID|sessionId)": ?"([^"]+)"')
# For each engine: the arguments of a headless turn, and what comes before a conversation's id.
BARE = {
    "claude": (["--print", "--output-format=stream-json", "--verbose"], "--resume"),
    "codex": (["exec", "--json", "--skip-git-repo-check"], "resume"),
    "opencode": (["run", "--format", "json"], "--session"),
    "reasonix": (["run", "--output-format", "stream-json"], "--resume"),
}


class User:
    """One home, project and model, which any number of sessions can share."""

    def __init__(self, engine, folder):
        homes.require_engine(engine)
        self.engine, self.project = engine, folder / "project"
        self.project.mkdir(parents=True)
        self.model = Model(self._respond)
        self.env = homes.environment(engine, folder / "home", self.project, self.model.url)
        if engine == "reasonix":
            # Otherwise it rewrites its settings at 50 times the size on first seeing an MCP
            # server, and the two users would differ in that. This says that it has done so.
            (folder / "home/.reasonix/mcp-global-migration-v1").write_text("ok\n")
        self.wiring = None
        self.expect()

    def add_canned_tools(self):
        tools = json.dumps([it.model_dump(by_alias=True, exclude_none=True) for it in LISTED_TOOLS])
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("canned_tools.py"))]
        server = {"command": command[0], "args": [*command[1:], tools]}
        if self.engine == "claude":
            servers = json.dumps({"mcpServers": {"wakebus": server | {"alwaysLoad": True}}})
            self.wiring = [f"--mcp-config={servers}", "--allowedTools=mcp__wakebus"]
        elif self.engine == "codex":
            server |= {"default_tools_approval_mode": "approve", "required": True}
            self.wiring = [
                f"--config=mcp_servers.wakebus.{name}={json.dumps(value)}"
                for name, value in server.items()
            ]
        elif self.engine == "opencode":
            servers = {"wakebus": {"type": "local", "command": [*command, tools]}}
            self.env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"mcp": servers})
            self.wiring = []
        else:
            (self.project / ".mcp.json").write_text(json.dumps({"mcpServers": {"wakebus": server}}))
            self.wiring = ["--allowed-tools", ",".join(BUS_TOOLS)]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.model.__exit__()

    def expect(self, *, hold_at=None):
        """Forgets earlier calls. A turn's call number `hold_at` then waits for `release`."""
        self.model.requests.clear()
        self._arrivals = [Queue() for _ in range(3)]
        self._hold_at, self._released = hold_at, threading.Event()

    def release(self):
        self._released.set()

    def arrival(self, call, turns=1):
        """When that call (0 to 2) of the next turn came, or of the last of so many turns."""
        return max(self._arrivals[call].get(timeout=PATIENCE) for _ in range(turns))

    def _respond(self, request):
        history = request.history
        start = max(
            n for n, (_, text) in enumerate(history) if BARE_PROMPT in text or WAKE.search(text)
        )
        call = sum(role == "tool" for role, _ in history[start:])
        self._arrivals[call].put(request.arrived)
        if call == self._hold_at:
            self._released.wait(PATIENCE)
        if call == 2:
            return "That is all."
        is_by_hand = BARE_PROMPT in history[start][1]
        if is_by_hand and self.wiring is None:
            return Call("no_such_tool", on_bus=False)
        if call == 0:
            return Call("inbox")
        if is_by_hand:
            assert "Canned." in str(history[start:]), history[start:]
            return Call("reply", {"id": 1, "body": "Done."})
        return _act_on_mail(history)

    def seat(self):
        return {"engine": self.engine, "env": self.env, "dir": str(self.project)}

    def offered_the_bus(self):
        """reasonix offers every MCP tool through one tool of its own."""
        name = "use_capability" if self.engine == "reasonix" else "wakebus"
        return all(name in json.dumps(request.body["tools"]) for request in self.model.requests)


def _act_on_mail(history):
    """A request's body lists the seats that it has yet to pass through."""
    mails = MAIL.findall("\n".join(text for role, text in history if role == "tool"))
    *_, (_, kind, _, _) = (mail for mail in mails if mail[1] in ("request", "answer"))
    *_, (request, _, _, body) = (mail for mail in mails if mail[1] == "request")
    _, *route = body.split()
    if kind == "request" and route:
        return Call("handoff", {"to": route[0], "body": " ".join(route)})
    return Call("reply", {"id": int(request), "body": "Done."})


class BareTurn:
    def __init__(self, user, conversation=None):
        arguments, resume = BARE[user.engine]
        command = [user.engine, *arguments, *(user.wiring or [])]
        command += [resume, conversation] if conversation else []
        self._process = subprocess.Popen(
            [*command, *(["-"] if user.engine == "codex" else [])],
            cwd=user.project,
            env=user.env | {"PWD": str(user.project)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._process.stdin.write(BARE_PROMPT)
        self._process.stdin.close()
        self._output = []
        self._reading = threading.Thread(target=self._output.extend, args=(self._process.stdout,))
        self._reading.start()

    def finish(self):
        """Waits for the engine to exit, and returns its conversation."""
        self._reading.join(PATIENCE)
        output = "".join(self._output)
        with self._process:
            assert self._process.wait(PATIENCE) == 0, output
        return CONVERSATION.search(output)[1]


def now():
    """On the clock of the model's `arrived`."""
    return time.perf_counter()
