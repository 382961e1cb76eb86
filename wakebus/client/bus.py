"""The client. Each method is one SQL function, so every interface shares one set of rules."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal, Self

import psycopg

from wakebus.base.amounts import Amount, as_amount
from wakebus.base.errors import Refused, Unreachable
from wakebus.base.text import checked_body
from wakebus.client.caller import Caller
from wakebus.client.checkouts.in_session import note_work, work_arguments
from wakebus.client.jobs.queues import Queues
from wakebus.client.records import Event, ListenerInfo, Mail, ScheduleInfo, Sent, Teammate
from wakebus.db.connection import Connection, translated_errors
from wakebus.home.location import database_urls
lazy from wakebus.client.approvals import Approvals
lazy from wakebus.client.board import Board
lazy from wakebus.client.control import Control
lazy from wakebus.client.session import Session
lazy from wakebus.client.spending import Spending
lazy from wakebus.client.waiting import wait_for_answer

Kind = Literal["request", "decision", "report"]
Duration = float | timedelta  # a number is seconds

PAGE_LIMIT = 1000
PAGE_BYTES = 16 << 20


def as_timedelta(duration: Duration | None) -> timedelta | None:
    return timedelta(seconds=duration) if isinstance(duration, int | float) else duration


class Bus(Queues):
    def __init__(self, caller: Caller) -> None:
        self.caller = caller

    @cached_property
    def session(self) -> Session:
        return Session(self.caller)

    @cached_property
    def control(self) -> Control:
        return Control(self.caller)

    @cached_property
    def board(self) -> Board:
        return Board(self.caller)

    @cached_property
    def spending(self) -> Spending:
        return Spending(self.caller)

    @cached_property
    def approvals(self) -> Approvals:
        return Approvals(self.caller)

    @classmethod
    def connect(
        cls,
        url: str | None = None,
        *,
        listen_url: str | None = None,
        token: str | None = None,
        as_seat: str | None = None,
    ) -> Self:
        """Finds the bus as `cw` does. `as_seat` names a human seat to act as."""
        url, found_listen_url = (url, url) if url else database_urls()
        token = token or os.environ.get("CW_TOKEN")
        return cls(Caller(url, listen_url or found_listen_url, token, as_seat))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.caller.close()

    @property
    def seat(self) -> str:
        return self.caller.seat

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Sends inside the block commit together with your own SQL on the yielded connection."""
        connection = self.caller.connection
        was_inside, self.caller.in_transaction = self.caller.in_transaction, True
        try:
            with translated_errors(), connection.transaction():
                yield connection
        finally:
            self.caller.in_transaction = was_inside

    def handoff(
        self,
        to: str,
        body: str,
        *,
        kind: Kind = "request",
        key: str | None = None,
        deadline: Duration | None = None,
        remind_after: Duration | None = None,
        cause: int | None = None,
        produces: str | None = None,
        budget: Amount | str | None = None,
        connection: psycopg.Connection[Any] | None = None,
    ) -> Sent:
        """Sends mail to one seat.

        A second send with the same `key` returns the first. `cause` is the request that this one
        serves, by default what the seat read last. `produces` is a key of the board, which then
        counts as promised by the recipient. `budget`, such as "5usd", limits the request with all
        that it leads to. With `connection`, the send is part of that connection's transaction.
        """
        is_alone = connection is None and not self.caller.in_transaction
        options = key, as_timedelta(deadline), as_timedelta(remind_after), cause, produces
        limit = () if budget is None else as_amount(budget)
        # Each argument costs time, and most sends have none of these.
        given = (*options, *limit) if limit or any(option is not None for option in options) else ()
        [row] = self.caller.call(
            "send", to, checked_body(body), kind, is_alone, *given, on=connection
        )
        return Sent(*row)

    def announce(
        self,
        body: str,
        *,
        key: str | None = None,
        connection: psycopg.Connection[Any] | None = None,
    ) -> Sent:
        """Leaves mail in every other seat's inbox, and wakes none."""
        arguments = "*", checked_body(body), "announcement", False, key
        [row] = self.caller.call("send", *arguments, on=connection)
        return Sent(*row)

    def reply(
        self, mail_id: int, body: str, *, progress: bool = False, wake_in: Duration | None = None
    ) -> Sent:
        """Answers a request. With `progress` or `wake_in`, it stays open and wakes nobody."""
        arguments = mail_id, checked_body(body), progress, as_timedelta(wake_in)
        [row] = self.caller.call("reply", *arguments, *work_arguments(self.caller))
        note_work(self.caller)
        return Sent(*row)

    def wait(self, request: int, timeout: Duration | None = None) -> Mail:
        """The answer. Raises RequestFailed if none will come, and TimedOut if none has yet."""
        return self._wait(request, timeout)

    def ask(
        self,
        to: str,
        body: str,
        *,
        timeout: Duration | None = None,
        on_sent: Callable[[Sent], object] | None = None,
        **options: Any,
    ) -> Mail:
        """`handoff` and `wait` in one step: if the wait would deadlock, nothing is sent."""

        def send(connection: Connection) -> Sent:
            return self.handoff(to, body, connection=connection, **options)

        return self._wait(send, timeout, on_sent)

    def _wait(
        self,
        request: int | Callable[[Connection], Sent],
        timeout: Duration | None,
        on_sent: Callable[[Sent], object] | None = None,
    ) -> Mail:
        if self.caller.in_transaction:
            raise Refused("Commit before you wait: nobody sees a request until then.")
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        return wait_for_answer(self.caller, request, seconds, on_sent)

    def inbox(
        self, limit: int = PAGE_LIMIT, *, max_bytes: int = PAGE_BYTES, peek: bool = False
    ) -> list[Mail]:
        """One page of unread mail, oldest first, marked read unless `peek` is set."""
        # Fetched first and marked second, so that a lost connection can only repeat mail.
        while page := [Mail(*row) for row in self.caller.call("inbox", limit, max_bytes, True)]:
            if peek:
                return page
            try:
                taken = set(self.caller.value("take_mail", [mail.id for mail in page]))
            except Unreachable:
                return page
            if taken:  # else another reader was quicker
                page = [mail for mail in page if mail.id in taken]
                note_work(self.caller, page)
                return page
        return []

    def has_unread(self) -> bool:
        return bool(self.caller.value("has_unread"))

    def show(self, mail_id: int) -> tuple[Mail, list[Event]]:
        [(*fields, events)] = self.caller.call("show_mail", mail_id)
        note_work(self.caller)
        return Mail(*fields), [
            Event(event["event"], datetime.fromisoformat(event["at"]), event["mail"])
            for event in events
        ]

    def cancel(self, request: int) -> list[int]:
        """Cancels the request and those that it led to, and returns their ids."""
        return list(self.caller.value("cancel", request))

    def team(self) -> list[Teammate]:
        return [Teammate(*row) for row in self.caller.call("team")]

    def listeners(self) -> list[ListenerInfo]:
        return [ListenerInfo(*row) for row in self.caller.call("listeners")]

    def schedules(self) -> list[ScheduleInfo]:
        return [ScheduleInfo(*row) for row in self.caller.call("list_schedules")]
