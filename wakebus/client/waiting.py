"""Blocking until a request is answered. A waiter is pushed to, and outlasts a database restart."""

import math
import time
from collections.abc import Callable
from contextlib import closing

from wakebus.base.errors import TimedOut, Unreachable
from wakebus.client.caller import Caller
from wakebus.client.records import Mail, RequestFailed, Sent
from wakebus.db.connection import Connection, translated_errors
from wakebus.db.doorbell import Doorbell

# How often a silent connection is checked, and how long an outage is sat out.
_CHECK_EVERY = 15
_LONGEST_OUTAGE = 60


def wait_for_answer(
    caller: Caller,
    request: int | Callable[[Connection], Sent],
    timeout: float | None,
    on_sent: Callable[[Sent], object] | None = None,
) -> Mail:
    """`request` is an id, or a send to make in the transaction that begins the wait.

    That way a wait that would deadlock sends nothing.
    """
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    give_up_at = 0.0
    caller.release_connection()  # so that a wait holds only the one that it listens on
    while True:
        try:
            with closing(Doorbell(caller.listen_url)) as doorbell:
                connection = doorbell.connection
                with translated_errors(), connection.transaction():
                    # Frozen here, this process would hold up other seats' waits.
                    connection.execute("SET LOCAL idle_in_transaction_session_timeout = '5s'")
                    sent = request if isinstance(request, int) else request(connection)
                    request_id = sent if isinstance(sent, int) else sent.id
                    caller.call("begin_wait", request_id, on=connection)
                request, give_up_at = request_id, math.inf
                if on_sent and isinstance(sent, Sent):
                    on_sent(sent)
                return _listen(caller, doorbell, request_id, deadline)
        except Unreachable:
            give_up_at = min(give_up_at, time.monotonic() + _LONGEST_OUTAGE, deadline)
            if time.monotonic() >= give_up_at:
                raise
            time.sleep(0.5)


def _listen(caller: Caller, doorbell: Doorbell, request: int, deadline: float) -> Mail:
    while not (rows := caller.call("take_answer", request, on=doorbell.connection)):
        if time.monotonic() >= deadline:
            raise TimedOut(f"No answer to {request} yet. It stays open. See: cw show {request}")
        look_at = min(deadline, time.monotonic() + _CHECK_EVERY)
        while (left := look_at - time.monotonic()) > 0:
            if any(ring.endswith(f" {caller.seat}") for ring in doorbell.wait(left)):
                break

    mail = Mail(*rows[0])
    if mail.kind == "failure":
        raise RequestFailed(mail.body, mail)
    if mail.kind != "answer":
        raise RequestFailed(f"The {mail.kind} {mail.id} was cancelled.", mail)
    return mail
