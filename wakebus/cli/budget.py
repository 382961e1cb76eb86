"""`cw budget`."""

import click

from wakebus.base.amounts import Amount, spell_usd
from wakebus.base.durations import spell_duration
from wakebus.base.text import printable
from wakebus.cli.columns import columns
from wakebus.cli.options import (
    MAIL_ID,
    connect_as,
    echo_json,
    json_option,
    parse_amount,
    with_bus,
)
from wakebus.client.bus import Bus
from wakebus.client.spending import BudgetStatus, SeatUsage
from wakebus.config.spending import CAUTIOUS_PRICE


def _row(budget: BudgetStatus) -> tuple[str, ...]:
    scope = f"request {budget.request}" if budget.request else budget.seat or "the bus"
    used = f"{Amount(budget.unit, budget.spent)} of {Amount(budget.unit, budget.limit)}"
    notes = [f"with {Amount(budget.unit, budget.added)} added"] * bool(budget.added)
    if budget.until:
        notes.append(f"until {budget.until.astimezone():%a %X}")
    if budget.exhausted:
        notes.append(f"to go on now: {budget.command_to_add}")
    return (
        scope,
        used + (f" in {spell_duration(budget.window)}" if budget.window else ""),
        f"{budget.spent / budget.limit:.0%}",
        "exhausted" * budget.exhausted,
        ", ".join(notes),
    )


def _usage_row(usage: SeatUsage) -> tuple[str, ...]:
    return (
        usage.seat,
        printable(usage.model) or "unnamed model",
        spell_usd(usage.usd) if usage.calls else "not priced",
        f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out",
        "no known price" * (not usage.price_known),
    )


def _overview(budgets: list[BudgetStatus], usage: list[SeatUsage]) -> list[str]:
    lines = ["Budgets", *columns(map(_row, budgets), state=3)]
    if not budgets:
        lines = ["No budget is set, so spending has no limit. Set `budget` in wakebus.yaml."]
    if usage:
        lines += ["", "Spent in all", *columns(map(_usage_row, usage))]
    lines += ["", "Dollars are list prices, on a subscription too."]
    if not all(it.price_known for it in usage):
        lines.append(
            f"A model with no known price is charged ${CAUTIOUS_PRICE.input} in and "
            f"${CAUTIOUS_PRICE.output} out per million tokens, until `prices` names it."
        )
    return lines


@click.group(invoke_without_command=True)
@json_option
def budget(as_json: bool) -> None:
    """Show what has been spent against each budget.

    \b
    Example:
      cw budget
    """
    if click.get_current_context().invoked_subcommand:
        return
    with connect_as(None) as bus:
        budgets, usage = bus.spending.budgets(), bus.spending.by_seat()
    if as_json:
        echo_json({"budgets": budgets, "usage": usage})
    else:
        click.echo("\n".join(_overview(budgets, usage)))


@budget.command()
@click.argument("amount", type=parse_amount, metavar="AMOUNT")
@click.option("--seat", metavar="SEAT", help="Add to this seat's budget.")
@click.option("--request", type=MAIL_ID, metavar="ID", help="Add to this request's budget.")
@with_bus
def add(bus: Bus, amount: Amount, seat: str | None, request: int | None) -> None:
    """Add AMOUNT to the bus's budget, so that deferred work goes on. Only a person can.

    For the bus or a seat it counts for one window from now. To raise a budget for good, edit
    wakebus.yaml.

    \b
    Examples:
      cw budget add 20usd
      cw budget add 500000tokens --seat builder
    """
    bus.spending.add(amount, seat=seat, request=request)
    shown = [
        it
        for it in bus.spending.budgets()
        if (it.seat, it.request) == (seat, request) or it.exhausted
    ]
    click.echo("\n".join([f"Added {amount}.", *columns(map(_row, shown), state=3)]))
