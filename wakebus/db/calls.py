"""Calling the bus's SQL functions."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from wakebus.base.errors import Refused
from wakebus.db.connection import Connection, translate


@cache
def _statement(function: str, arguments: int) -> str:
    return f"SELECT * FROM wakebus.{function}({', '.join(['%s'] * arguments)})"


def call(
    connection: psycopg.Connection[Any], function: str, arguments: Sequence[object]
) -> list[tuple[Any, ...]]:
    statement = _statement(function, len(arguments))
    idle = connection.idle_cursors if isinstance(connection, Connection) else {}
    try:
        # Taken out while in use, so that threads never share one.
        cursor = idle.pop(statement, None) or psycopg.Cursor(connection, row_factory=tuple_row)
        try:
            rows = cursor.execute(statement, arguments).fetchall()
        except psycopg.errors.ProgramLimitExceeded:
            if connection.info.transaction_status != TransactionStatus.IDLE:
                raise
            # A full NOTIFY queue stays full after its slow reader has gone, until this is asked.
            connection.execute("SELECT pg_notification_queue_usage()")
            rows = cursor.execute(statement, arguments).fetchall()
    except psycopg.Error as error:
        raise translate(error) from None
    except UnicodeEncodeError:
        raise Refused("An argument is not UTF-8 text.") from None
    idle[statement] = cursor
    return rows
