"""What a model call costs at list prices, whether or not a subscription pays for it."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cache
from uuid import uuid4

lazy import genai_prices

from wakebus.client.spending import ModelCall
from wakebus.config.spending import CAUTIOUS_PRICE, Price
from wakebus.engines.events import Usage


def configured_prices() -> dict[str, Price]:
    """The `prices` of wakebus.yaml, as this session was given them."""
    given = json.loads(os.environ["CW_LAUNCH"])["prices"]
    return {
        model: Price(**{kind: usd and Decimal(usd) for kind, usd in price.items()})
        for model, price in given.items()
    }


@cache
def load_price_list() -> None:
    """It takes a while, so it is done before the first call needs it."""
    _listed_cost(Usage("claude-sonnet-4-5", 1, 0, 0, 1))


def priced(usage: Usage, prices: Mapping[str, Price], key: str | None = None) -> ModelCall:
    price = prices.get(f"{usage.provider}/{usage.model}") or prices.get(usage.model)
    counts = (
        usage.input_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        usage.output_tokens,
    )
    usd = price.usd(*counts) if price else _listed_cost(usage)
    charged = CAUTIOUS_PRICE.usd(*counts) if usd is None else usd
    return ModelCall(key or uuid4().hex, usage.model, *counts, charged, usd is not None)


def _listed_cost(usage: Usage) -> Decimal | None:
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=min(usage.hour_cache_write_tokens, usage.cache_write_tokens),
        output_tokens=usage.output_tokens,
    )
    model = re.sub(r"\[\w+\]$", "", usage.model)  # claude adds the context size, as in [1m]
    # An engine's name for a provider is often the user's own, and claude gives none for Bedrock.
    for provider in dict.fromkeys((usage.provider, None, "aws")):
        with suppress(LookupError):
            cost = genai_prices.calc_price(counts, model, provider_id=provider)
            if cost.model_price.input_mtok is not None:
                return cost.total_price
    return None
