"""`Bus.spending`: what has been spent, and the budgets. Dollars are list prices."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from wakebus.base.amounts import Amount, Unit, as_amount
from wakebus.base.errors import BadUsage
from wakebus.client.caller import Caller


class ModelCall(NamedTuple):
    key: str  # unique for the seat. A call with a key that is on record is not counted again
    model: str
    input_tokens: int  # not cached
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int  # reasoning included
    usd: Decimal
    price_known: bool = True  # False if it was charged at the cautious price


class Usage(NamedTuple):
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    usd: Decimal = Decimal(0)


class SeatUsage(NamedTuple):
    seat: str
    model: str  # empty if none was named
    calls: int
    input_tokens: int
    output_tokens: int
    usd: Decimal
    price_known: bool


class BudgetStatus(NamedTuple):
    """With neither a seat nor a request, it is the bus's."""

    seat: str | None
    request: int | None
    unit: Unit
    spent: Decimal
    limit: Decimal  # with what has been added
    added: Decimal
    window: float | None  # seconds. A request's budget has none
    exhausted: bool
    until: datetime | None  # when the window has room again
    description: str
    command_to_add: str


class Spending:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def budgets(self) -> list[BudgetStatus]:
        """The bus's, the seats', and those of tasks that are not over."""
        return [BudgetStatus(*row) for row in self._caller.call("list_budgets")]

    def add(
        self, amount: Amount | str, *, seat: str | None = None, request: int | None = None
    ) -> None:
        """Adds to the budget of the seat, the request, or else the bus. Only a person can."""
        if seat is not None and request is not None:
            raise BadUsage("Add to the budget of a seat or of a request, not both.")
        if request is None:
            self._caller.call("add_to_budget", *as_amount(amount), seat)
        else:
            self._caller.call("add_to_request_budget", *as_amount(amount), request)

    def by_seat(self) -> list[SeatUsage]:
        """All that each seat has ever spent on each model."""
        return [SeatUsage(*row) for row in self._caller.call("list_usage")]

    def of_request(self, request: int) -> Usage:
        """For the request and all that it led to."""
        rows = self._caller.call("request_usage", request)
        return Usage(*rows[0]) if rows else Usage()
