"""Plays `zulu run`, which reports no usage and asks for no permission."""

import json
from collections.abc import Mapping

from wakebus.supervisor.checks.rehearsal.agents.agent import Agent, new_id
from wakebus.supervisor.checks.rehearsal.trial import Seat, has, same


class Zulu(Agent):
    def __init__(self, seat: Seat) -> None:
        super().__init__(seat)
        has(self.option("append-system-prompt"), "colleague")
        same(self.option("display"), "task-json")
        self.prompt, self.resumed = self.option("query") or "", self.option("conversation")
        self.conversation = self.resumed or new_id()

    def _mcp_server(self) -> tuple[list[str], Mapping[str, str]]:
        return self._mcp_server_in((self.puppet.folder / ".comate/mcp.local.json").read_text())

    def _announce_end(self, error: str | None) -> None:
        ending = {"error": {"code": "API", "message": error}} if error else {"status": "ok"}
        self.puppet.print(json.dumps({"conversationId": self.conversation, **ending}, indent=2))
