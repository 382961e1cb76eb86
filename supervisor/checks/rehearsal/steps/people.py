"""Mail for a person, and the command that tells them of it."""

import socket

import wakebus
from wakebus.supervisor.checks.rehearsal.agents.claude import Claude
from wakebus.supervisor.checks.rehearsal.steps.setups import CROWDED, RELOADED
from wakebus.supervisor.checks.rehearsal.trial import (
    ENGINE,
    HUMAN,
    SESSION,
    Background,
    Bus,
    Seat,
    has,
    lacks,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.bus import API_KEY, GITHUB_TOKENS

NOTIFIED = {"human": True, "notify": SESSION}


@step(ceo=NOTIFIED)
def each_decision_runs_the_notify_command_once(bus: Bus, ceo: Seat) -> None:
    ceo.send("no need to page", kind="report")
    for count in (1, 2):
        sent = ceo.send(f"Ship it? The key is {API_KEY}", kind="decision")
        page = ceo.booted()
        has(page.wake.splitlines()[0], f"decision {sent} ")
        has(page.wake, "Ship it?", f"reply {sent}")
        lacks(page.wake, API_KEY)
        has(ceo.unread(), "decision")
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


@step(on=RELOADED, ceo=HUMAN)
def a_burst_is_one_page_to_a_url_whose_secret_no_agent_gets(bus: Bus, bob: Seat, ceo: Seat) -> None:
    def receive() -> str:
        with receiver.accept()[0] as connection:
            connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")
            return connection.makefile().read()

    with socket.create_server(("127.0.0.1", 0)) as receiver:
        bus.seats[ceo]["notify"] = f"json://127.0.0.1:{receiver.getsockname()[1]}/$PAGE_TOPIC"
        bus.hang_up()
        with wakebus.Bus.connect(bus.url, as_seat=ceo) as person:
            failed = person.handoff(bob, "please").id
        session = bob.booted()
        lacks(session.env, "PAGE_TOPIC")
        with bus.operator.transaction():
            bus.operator.cancel(failed)
            ceo.send("Which one?", kind="decision")
        page = Background(receive).result()
    has(page, f"POST /{bus.env['PAGE_TOPIC']}", "Which one?", "cancelled")
    same(ceo.final_wakes(), ["notify"])


@step(on=CROWDED, bob=ENGINE)
def a_page_has_an_answer_s_start_an_approval_and_a_failure_s_last_lines(
    bus: Bus, bob: Seat
) -> None:
    operator = Seat.on(bus, "operator")
    bus.operator.inbox()
    bus.seats[operator] = NOTIFIED
    bus.hang_up()
    answered, request = bob.send(), bob.send()
    agent = Claude(bob)
    agent.mcp.call("inbox")
    with agent.puppet.bus.transaction():
        agent.puppet.bus.reply(answered, f"It begins {'and goes on ' * 100}to the end")
        agent.puppet.bus.session.ask_permission("Bash", {"command": "make deploy"})
    [asked] = [it.id for it in bus.operator.approvals.pending() if it.seat == bob]
    has((page := operator.booted()).wake, "It begins", "make deploy", f"cw approve {asked}")
    lacks(page.wake, "to the end")
    page.exit()

    agent.say(f"The key {API_KEY} is refused")
    agent.end_session(is_error=True, subtype="error_max_turns", result="Too many turns")
    has((page := operator.booted()).wake, f"show {request}", "Too many turns", "| ", "is refused")
    lacks(page.wake, API_KEY, "It begins")
    page.exit()
    del bus.seats[operator]
    bus.hang_up()
