from decimal import Decimal

import pytest

from wakebus.base.amounts import Amount


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        *((text, "usd", 20) for text in ("20usd", "$20", "20 USD", " $ 20.00", "20$", "USD 20")),
        ("$1,500.50", "usd", "1500.5"),
        (".005usd", "usd", "0.005"),
        *(
            (text, "tokens", 5_000_000)
            for text in ("5000000tokens", "5M tokens", "5_000_000 tokens")
        ),
    ],
)
def test_an_amount_is_read_as_people_write_it(text, unit, value):
    assert Amount.parse(text) == (unit, Decimal(value))


@pytest.mark.parametrize(
    "text",
    [
        "20",
        "",
        "1,50usd",
        "-5usd",
        "0usd",
        "20eur",
        "$5tokens",
        "1.5tokens",
        "1e9usd",
        "9" * 30 + "$",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"amount|more than 0|whole number"):
        Amount.parse(text)
