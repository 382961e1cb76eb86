"""Answers a booted engine's permission requests, and remembers what it was denied."""

from wakebus.base.errors import WakebusError
from wakebus.engines.events import Denied, PermissionRequest
from wakebus.engines.reports import Reporter
from wakebus.engines.transcript import Transcript


class Approvals:
    def __init__(self, reporter: Reporter, transcript: Transcript, *, may_ask: bool) -> None:
        self._reporter = reporter
        self._transcript = transcript
        self._may_ask = may_ask
        self._asked_about: set[str] = set()
        self._denied_tools: set[str] = set()

    def answer(self, request: PermissionRequest) -> None:
        if not self._may_ask:
            request.answer(False, "")
            return
        try:
            allowed, text = self._reporter.bus.session.ask_permission(request.tool, request.input)
            self._asked_about.add(request.call_id)
        except WakebusError as error:
            allowed, text = (
                False,
                f"This call needs a person's approval, and asking failed: {error}",
            )
        self._transcript.note(
            f"A person has approved this {request.tool} call." if allowed else text
        )
        request.answer(allowed, text)

    def note(self, denied: Denied) -> None:
        if denied.call_id not in self._asked_about:
            self._denied_tools.add(denied.tool)

    def notice(self, program: str) -> str | None:
        """An engine that is refused its tools still ends well, and may say that it is done."""
        if not self._denied_tools:
            return None
        return (
            f"{program} was denied these tools: {', '.join(sorted(self._denied_tools))}. If the "
            "work needs them, allow them in the seat's args or env in wakebus.yaml, and run "
            "`cw up`."
        )
