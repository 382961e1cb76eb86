"""Money and tokens as people write them: 20usd, $20, 20 USD, 5000000tokens, 5M tokens."""

import re
from decimal import Decimal
from typing import Literal, NamedTuple, Self

from wakebus.base.errors import BadUsage

Unit = Literal["usd", "tokens"]

# Commas are thousands only, so that 1,50 is refused and not read as 150.
_NUMBER = r"(?:[0-9]{1,3}(?:[,_][0-9]{3})+|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+"
_AMOUNT = re.compile(rf"(\$|us\$|usd)?\s*({_NUMBER})\s*([kmb]?)\s*(\$|usd|dollars?|tokens?|)")
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_LARGEST = {"usd": 10**9, "tokens": 10**15}


class Amount(NamedTuple):
    unit: Unit
    value: Decimal

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _AMOUNT.fullmatch(text.strip().lower()) if len(text) < 100 else None
        in_tokens = bool(match and match[4].startswith("token"))
        if not match or not (match[1] or match[4]) or (match[1] and in_tokens):
            raise ValueError(
                f"{text[:40]!r} is not an amount. Write it like 20usd or 5000000tokens"
            )
        unit: Unit = "tokens" if in_tokens else "usd"
        value = Decimal(re.sub("[,_]", "", match[2])) * _SCALES[match[3]]
        if in_tokens and value % 1:
            raise ValueError(f"{text[:40]!r} is not a whole number of tokens")
        if not 0 < value <= _LARGEST[unit]:
            raise ValueError(f"{text[:40]!r} must be more than 0, and at most {_LARGEST[unit]:,}")
        return cls(unit, value)

    def __str__(self) -> str:
        return spell_usd(self.value) if self.unit == "usd" else f"{self.value:,.0f} tokens"


def spell_usd(usd: Decimal | float) -> str:
    """In cents, or with more digits for a sum that would otherwise read as nothing."""
    return f"${usd:.4f}" if 0 < usd < 0.1 and round(usd, 2) != usd else f"${usd:,.2f}"


def as_amount(amount: Amount | str) -> Amount:
    try:
        return Amount.parse(amount) if isinstance(amount, str) else amount
    except ValueError as error:
        raise BadUsage(f"budget: {error}.") from None
