"""Mail for a person, and the command that tells them of it."""

import socket

from wakebus.sessions.pages.wording import ALONE, UnpagedMail, Wording
from wakebus.sessions.pages.wording import page as lay_out
from wakebus.supervisor.checks.rehearsal.steps.setups import CROWDED, RELOADED
from wakebus.supervisor.checks.rehearsal.trial import (
    HUMAN,
    SESSION,
    Background,
    Bus,
    Seat,
    eventually,
    has,
    lacks,
    same,
    step,
)
from wakebus.supervisor.checks.rehearsal.trial.bus import API_KEY, GITHUB_TOKENS

NOTIFIED = {"human": True, "notify": SESSION}
# A secret that the pager does not have in its own environment.
_BOBS_KEY = "made-up-for-bob"


@step(ceo={"dir": "elsewhere", "env": {"MINE": "yes"}, **NOTIFIED})
def a_decision_runs_the_notify_command_until_that_works(bus: Bus, ceo: Seat) -> None:
    ceo.send("no need to page", kind="report")
    with bus.operator.transaction():
        sent = ceo.send(
            f"Ship it? The key is {API_KEY} {'x' * 400} still {'x' * 400} cut", kind="decision"
        )
        bus.acting_as(ceo).show(ceo.send("already read"))
    failing = ceo.booted()
    bus.sql("UPDATE wakebus.seat SET tries = 2 WHERE name = %s", ceo)
    failing.exit(1)
    has(bus.needs(ceo), "parked")
    page = ceo.booted()
    has(page.wake.splitlines()[0], f"decision {sent} ")
    has(page.wake, "Ship it?", "still", f"reply {sent}", f"--as {ceo}")
    lacks(page.wake, API_KEY, "no need", "already read", " cut")
    same((page.folder, page.env.get("MINE")), (bus.folder / "elsewhere", "yes"))
    lacks(page.env.values(), *GITHUB_TOKENS.values())
    has([it.id for it in page.bus.inbox(peek=True)], sent)
    page.exit()
    same((ceo.final_wakes(), bus.state(sent)), (["notify", "notify"], "open"))
    bus.cw("reply", sent, "Yes", "--as", ceo)
    same(bus.operator.wait(sent, timeout=20).body, "Yes")


@step(ceo=HUMAN)
def a_question_waits_for_a_person_for_as_long_as_it_takes(bus: Bus, bob: Seat, ceo: Seat) -> None:
    session = bob.live()
    asked = session.bus.handoff(ceo, "Which one?", kind="decision").id
    session.exit()
    person = bus.acting_as(ceo)
    for expected in ("decision", "reminder"):
        eventually(ceo.unread, f"the {expected}")
        same([it.kind for it in person.inbox()], [expected])
        ceo.pass_time(600)
    same((bus.state(asked), ceo.wakes(), ceo.unread()), ("open", [], []))
    person.reply(asked, "This one")
    answer = bob.booted().bus.inbox()[-1]
    same((answer.body, answer.from_human), ("This one", True))


@step(on=RELOADED, ceo=HUMAN)
def a_burst_is_one_page_to_each_url_whose_secret_no_agent_gets(
    bus: Bus, bob: Seat, ceo: Seat
) -> None:
    def receive() -> str:
        with receiver.accept()[0] as connection:
            connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")
            return connection.makefile().read()

    with socket.create_server(("127.0.0.1", 0)) as receiver:
        server = f"json://127.0.0.1:{receiver.getsockname()[1]}"
        bus.seats[ceo]["notify"] = [f"{server}/$PAGE_TOPIC", f"{server}/second-${{PAGE_TOPIC}}"]
        bus.hang_up()
        failed = bus.acting_as(ceo).handoff(bob, "please").id
        session = bob.booted()
        lacks(session.env, "PAGE_TOPIC")
        with bus.operator.transaction():
            bus.operator.cancel(failed)
            ceo.send(f"Which one? Not {bus.env['PAGE_TOPIC']}", kind="decision")
        pages = sorted(Background(receive).result() for _ in range(2))
    for page, path in zip(pages, ("/", "/second-"), strict=True):
        has(page, f"POST {path}{bus.env['PAGE_TOPIC']}", "[reloaded]", "Which one?", "cancelled")
        same(page.count(bus.env["PAGE_TOPIC"]), 1)  # in the URL alone
    same(ceo.final_wakes(), ["notify"])


@step(on=CROWDED, bob={"env": {"BOBS_KEY": _BOBS_KEY}})
def a_burst_puts_what_holds_work_up_first_and_a_failure_has_last_lines(bus: Bus, bob: Seat) -> None:
    operator = Seat.on(bus, "operator")
    bus.operator.inbox()
    bus.seats[operator] = NOTIFIED
    bus.hang_up()
    with bus.operator.transaction():
        request, *answered = (bob.send(f"Log in with {_BOBS_KEY}") for _ in range(7))
    (session := bob.booted()).read()
    with session.bus.transaction():
        for each in answered:
            session.bus.reply(each, f"It begins {_BOBS_KEY} {'and goes on ' * 30}to the end")
        for command in ("make deploy", f"echo {API_KEY} {_BOBS_KEY}"):
            session.may_run(command)
        session.bus.handoff(operator, f"Which one? Not {_BOBS_KEY}")
    [asked, with_secret] = [it.id for it in bob.pending_approvals()]
    page = operator.booted()
    has(page.wake, "Which one?", "make deploy", f"cw approve {asked}", "It begins", "4 more")
    has(page.wake, f"cw deny {asked}", f"answered request {answered[0]}", "cw show")
    lacks(page.wake, "to the end", API_KEY, _BOBS_KEY, f"cw approve {with_secret}")
    page.exit()
    same(len(operator.final_wakes()), 1)

    session.print("sixth last\nfifth last\n\n\x1b[31mred\x1b[0m\ntwo\nthree")
    session.print(f"The key {API_KEY} {_BOBS_KEY} is refused")
    session.start("child")  # so that the line has been printed
    session.exit(3)
    has((page := operator.booted()).wake, f"show {request}", "status 3", "| The key", "is refused")
    has(page.wake, "Log in with", "| fifth last", "| red\n")
    lacks(page.wake, API_KEY, _BOBS_KEY, "It begins", "sixth last")
    page.exit()
    del bus.seats[operator]
    bus.hang_up()


@step()
def a_page_has_its_link_and_offers_no_call_that_it_cuts(bus: Bus, bob: Seat) -> None:
    bob.live().may_run(f"echo {'x ' * 400}; make clean")
    [approval] = bob.pending_approvals()
    wording, dashboard = Wording("operator", bus.home, {}, ALONE), "https://dashboard.invalid/"
    cut = wording.of_approval(approval)
    alert = wording.of_mail(UnpagedMail(7, "alert", "wakebus", "Run cw release 6", None, None))
    has(lay_out([alert], 1, dashboard)[1], "cw release 6", "cw show 7", f"{dashboard}mail/7")
    has(burst := lay_out([cut, alert], 2, dashboard)[1], "cw approvals", dashboard)
    lacks(burst, f"cw approve {approval.id}", "more")
