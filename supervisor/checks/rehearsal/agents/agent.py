"""What every engine's stand-in can do."""

import json
import uuid
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from wakebus.home.paths import Home
from wakebus.home.transcript_files import read_transcript
from wakebus.supervisor.checks.rehearsal.agents.mcp_client import McpClient, ProcessClient
from wakebus.supervisor.checks.rehearsal.trial.seat import Seat
from wakebus.supervisor.checks.rehearsal.trial.waiting import Unexpected

Json = dict[str, Any]
# A conversation that no stand-in has.
GONE = "ses_gone"


def new_id() -> str:
    return str(uuid.uuid4())


class Agent:
    """Making one waits for the seat's next turn."""

    prompt: str
    conversation: str
    resumed: str | None  # the conversation that the runner asked for
    refusal: str | None = None  # what the model was last told about a refused call

    def __init__(self, seat: Seat) -> None:
        self.puppet = seat.booted("engine")

    def option(self, name: str) -> str | None:
        given = [part for it in self.puppet.arguments for part in it.split("=", it.startswith("-"))]
        return given[given.index(f"--{name}") + 1] if f"--{name}" in given else None

    def model(self) -> str | None:
        return self.option("model")

    def emit(self, **message: object) -> None:
        self.puppet.print(json.dumps(message))

    def _next(self, is_wanted: Callable[[Json], object]) -> Json:
        """The next such message on its standard input."""
        while line := self.puppet.input.take("the runner to speak to its engine"):
            if is_wanted(message := json.loads(line)):
                return dict(message)
        raise Unexpected("The runner ended its engine.")

    def _mcp_server(self) -> tuple[list[str], Mapping[str, str]]:
        """The command and the environment, as the runner has set the engine up."""
        raise NotImplementedError

    def _mcp_server_in(self, settings: str) -> tuple[list[str], Mapping[str, str]]:
        server = json.loads(settings)["mcpServers"]["wakebus"]
        return [server["command"], *server["args"]], self.puppet.env

    @cached_property
    def mcp(self) -> McpClient:
        command, env = self._mcp_server()
        return ProcessClient(command, self.puppet.folder, env)

    def use_tokens(self, fresh: int, cached: int, output: int) -> None:
        """One call of `priced-model`."""
        raise NotImplementedError

    def use_subagent_tokens(self, output: int) -> None:
        """For an engine that reports them like its own."""
        self.use_tokens(0, 0, output)

    def may_run(self, command: str) -> bool:
        raise NotImplementedError

    def say(self, text: str) -> None:
        raise NotImplementedError

    def stream(self, piece: str) -> None:
        """A piece of text that is still being written."""
        raise NotImplementedError

    def run_command(self, command: str, output: str, *, is_refused: bool = False) -> None:
        """A refused one is forbidden by the engine's own settings, so it asks nobody."""
        raise NotImplementedError

    def reach_usage_limit(self, resets: int) -> None:
        """Returns once the session has ended."""
        raise NotImplementedError

    def overflow(self) -> None:
        """Ends the turn because the conversation is too long."""
        raise NotImplementedError

    def reject(self) -> None:
        """Ends the turn with an HTTP 400."""
        raise NotImplementedError

    def retry(self) -> None:
        """Says that it tries a model call again."""
        raise NotImplementedError

    def reach_own_cap(self) -> None:
        raise NotImplementedError

    def await_interruption(self) -> None:
        self._leave()

    def transcript(self, home: Home) -> str:
        return read_transcript(home, self.puppet.seat, self.puppet.session)

    def _announce_end(self, error: str | None) -> None:
        raise NotImplementedError

    def end(self, error: str | None = None) -> None:
        """Ends the turn, and returns once the session has ended too."""
        self._announce_end(error)
        self._leave()
        self.puppet.await_end()

    def _leave(self) -> None:
        """Like the real ones, it exits when its input ends or when it is killed."""
        while self.puppet.input.take("the runner to close its engine"):
            pass
        if "mcp" in vars(self):
            self.mcp.close()
        self.puppet.leave()

    def answer(self, request: int) -> None:
        self.mcp.call("reply", id=request, body="done")
        self.end()
