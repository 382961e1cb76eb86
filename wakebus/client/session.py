"""`Bus.session`: what a running session says about itself."""

from wakebus.client.caller import Caller


class Session:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    @property
    def id(self) -> int | None:
        """The lease's term, or None outside a session."""
        return self._caller.session

    def report(
        self,
        *,
        conversation: str | None = None,
        nudgeable: bool | None = None,
        busy: bool | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        failure: str | None = None,
        notice: str | None = None,
    ) -> None:
        """`failure` has its requests tried again later. `notice` goes to their senders."""
        self._caller.call(
            "report_session",
            *(conversation, nudgeable, busy, input_tokens, output_tokens, failure, notice),
        )

    def end_turn(self) -> str | None:
        """The wake text, if unread mail calls for one more turn. It marks nothing read."""
        text: str | None = self._caller.value("end_turn")
        return text

    def disconnect(self) -> None:
        self._caller.call("disconnect_seat")
