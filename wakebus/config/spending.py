"""The settings of wakebus.yaml that are about money and volume."""

import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Self

from wakebus.base.amounts import Amount
from wakebus.base.durations import parse_duration


@dataclass(frozen=True)
class Budget:
    amount: Amount
    window: timedelta

    @classmethod
    def parse(cls, text: str) -> Self:
        amount, slash, window = text.partition("/")
        if not slash:
            raise ValueError(
                f"{text[:40]!r} is not a budget. Write an amount and a window, like 20usd/24h or "
                "5000000tokens/1h, or [] for none"
            )
        budget = cls(Amount.parse(amount), parse_duration(window))
        if budget.window < timedelta(seconds=1):
            raise ValueError(f"the window of {text[:40]!r} must be at least 1s")
        return budget


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens. Cached input costs as much as other input, unless it is given."""

    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None

    def usd(self, input: int, cache_read: int, cache_write: int, output: int) -> Decimal:
        return (
            input * self.input
            + cache_read * (self.input if self.cache_read is None else self.cache_read)
            + cache_write * (self.input if self.cache_write is None else self.cache_write)
            + output * self.output
        ) / 10**6


# For a model with no known price: as much as the dearest of the common ones.
CAUTIOUS_PRICE = Price(Decimal(15), Decimal(75), Decimal("1.5"), Decimal("18.75"))


class ByteCount(int):
    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)\s*([kmg])(i?)b", text.strip().lower())
        if not match or not Decimal(match[1]):
            raise ValueError(f"{text[:40]!r} is not a size. Write it like 500kB, 50MB or 2GB")
        return cls(Decimal(match[1]) * (1024 if match[3] else 1000) ** ("kmg".index(match[2]) + 1))


@dataclass(frozen=True)
class SendLimit:
    """What an agent may send in an hour."""

    messages: int = 10_000
    bytes: ByteCount = ByteCount(50_000_000)  # noqa: RUF009  (an int)

    def __post_init__(self) -> None:
        if self.messages < 1:
            raise ValueError("messages must be more than 0")
