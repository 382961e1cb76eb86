"""Mail for a person, and the command that tells them of it."""

import wakebus
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    SESSION,
    Bus,
    Seat,
    has,
    lacks,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.bus import GITHUB_TOKENS

NOTIFIED = {"human": True, "notify": SESSION}


@step(ceo=NOTIFIED)
def each_decision_runs_the_notify_command_once(bus: Bus, ceo: Seat) -> None:
    ceo.send("no need to page", kind="report")
    for count in (1, 2):
        sent = ceo.send("Ship it?", kind="decision")
        page = ceo.booted()
        has(page.wake, f"decision {sent} ")
        lacks(page.env.values(), *GITHUB_TOKENS.values())
        page.exit()
        same(ceo.final_wakes(), ["notify"] * count)
    bus.cw("reply", sent, "Yes", "--as", ceo)
    same(bus.operator.wait(sent, timeout=20).body, "Yes")


@step(ceo=NOTIFIED)
def a_notify_command_that_fails_is_tried_again(bus: Bus, ceo: Seat) -> None:
    sent = ceo.send("Ship it?", kind="decision")
    ceo.booted().exit(1)
    page = ceo.booted()
    same([it.id for it in page.bus.inbox()], [sent])
    page.exit()
    same((ceo.final_wakes(), bus.state(sent)), (["notify", "notify"], "open"))


@step(ceo=HUMAN)
def a_question_waits_for_a_person_for_as_long_as_it_takes(bus: Bus, bob: Seat, ceo: Seat) -> None:
    session = bob.live()
    asked = session.bus.handoff(ceo, "Which one?", kind="decision").id
    session.exit()
    with wakebus.Bus.connect(bus.url, as_seat=ceo) as person:
        person.inbox()
        for _ in range(2):
            ceo.pass_time(600)
        same((bus.state(asked), ceo.wakes()), ("open", []))
        person.reply(asked, "This one")
    answer = bob.booted().bus.inbox()[-1]
    same((answer.body, answer.from_human), ("This one", True))
