"""`Bus.session`: what a running session says about itself."""

from wakebus.link import Link


class Session:
    def __init__(self, link: Link) -> None:
        self._link = link

    @property
    def id(self) -> int | None:
        """The lease's term, or None outside a session."""
        return self._link.session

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
        self._link.call(
            "report_session",
            *(conversation, nudgeable, busy, input_tokens, output_tokens, failure, notice),
        )

    def end_turn(self) -> str | None:
        """The wake text, if unread mail calls for one more turn. It marks nothing read."""
        text: str | None = self._link.value("end_turn")
        return text

    def disconnect(self) -> None:
        self._link.call("disconnect_seat")
