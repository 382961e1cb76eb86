"""A session's model calls, without an engine."""

import os
from decimal import Decimal

import wakebus
from wakebus.client.spending import ModelCall


def spend(session: wakebus.Bus, usd: str = "0", tokens: int = 0) -> str | None:
    """Records a call with that many tokens of each kind, and returns why the turn must end."""
    call = ModelCall(os.urandom(8).hex(), "model", tokens, tokens, tokens, tokens, Decimal(usd))
    return session.session.record_calls([call]).halt
