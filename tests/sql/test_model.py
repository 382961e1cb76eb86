"""The rules in SQL against a small model, with the test in the listener's place.

Time passes by moving the stored times back, so that windows of minutes take no waiting.
"""

from contextlib import closing

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from psycopg.types.json import Jsonb

from wakebus.db.calls import call
from wakebus.db.connection import connect

SEATS = ("a", "b", "c")
WINDOWS = {600: 2, 3600: 5}  # seconds, and the wakes that each allows
CAP = 2

seats = st.sampled_from(SEATS)


class Bus(RuleBasedStateMachine):
    def __init__(self, connection):
        super().__init__()
        self.connection = connection
        connection.execute("BEGIN")
        [(self.run,)] = self.call("start_listener", "host", "home", 1, Jsonb({}), [*SEATS])
        declared = {
            **{"human": False, "wakeable": True, "nudgeable": True, "role": ""},
            **{"fresh_when_done": False, "remind_after": "1 day", "nudge_again": "1 day"},
            **{"most_messages": 999, "most_bytes": 999_999},
            **{"limit_counts": [*WINDOWS.values()], "limit_windows": [*map(str, WINDOWS)]},
        }
        rows = [{"name": name, "max_depth": 999, "watch": ["key"]} for name in SEATS]
        self.call("declare_seats", "host", CAP, False, Jsonb(rows), Jsonb(declared))
        self.now = 0
        self.tokens = {}  # of the live sessions
        self.paused = set()
        self.unread = dict.fromkeys(SEATS, 0)  # waking mail that the model knows of
        self.is_woken = dict.fromkeys(SEATS, False)  # a wake is outstanding
        self.wakes = {seat: [] for seat in SEATS}
        self.idle = set()  # live, and between turns
        self.has_read = set()  # the live session has read waking mail
        self.tries = dict.fromkeys(SEATS, 0)
        self.backing_off = set()
        self.in_hand = {seat: set() for seat in SEATS}  # answers and writes read in this turn
        self.crashed_on = set()

    def teardown(self):
        try:
            self.everything_is_delivered_in_the_end()
        finally:
            self.connection.execute("ROLLBACK")

    def call(self, function, *arguments):
        return call(self.connection, function, arguments)

    def listen(self):
        for _ in range(2):
            # The cap holds back only boots: an idle session that is nudged may make one too many.
            places = CAP - len(self.working())
            for verb, seat, _, token, *_ in self.call(
                "wake_seats", "host", self.run, " ".join(SEATS)
            ):
                assert verb != "error"
                if verb != "retry":
                    assert seat not in self.paused
                    assert (verb == "boot") == (seat not in self.tokens)
                    if verb == "boot":
                        assert seat not in self.backing_off
                        places -= 1
                        assert places >= 0
                    self.tokens.setdefault(seat, token)
                    self.note_wake(seat)
            self.call("tick_seats", "host", self.run, " ".join(SEATS))

    def working(self):
        return [seat for seat in self.tokens if seat not in self.idle or self.is_woken[seat]]

    def note_wake(self, seat):
        self.wakes[seat].append(self.now)
        self.is_woken[seat] = True

    def has_room_in_its_windows(self, seat):
        return all(self.count(seat, window) < allowed for window, allowed in WINDOWS.items())

    def count(self, seat, window):
        return sum(at > self.now - window for at in self.wakes[seat])

    @rule(sender=seats, to=seats, kind=st.sampled_from(["request", "report"]))
    def send(self, sender, to, kind):
        self.call("send", self.tokens.get(sender), to, "mail", kind)
        self.unread[to] += kind == "request"
        self.listen()

    @rule(writer=seats)
    def write_key(self, writer):
        self.call("board_set", self.tokens.get(writer), "key", "value")
        for seat in SEATS:
            self.unread[seat] += seat != writer or writer not in self.tokens
        self.listen()

    @rule(seat=seats)
    def read_and_answer(self, seat):
        if token := self.tokens.get(seat):
            page = self.call("inbox", token)
            assert (
                sum(kind in ("request", "answer", "board") for _, kind, *_ in page)
                == self.unread[seat]
            )
            if self.unread[seat]:
                self.has_read.add(seat)
            if self.unread[seat] or self.is_woken[seat]:
                self.idle.discard(seat)
            self.unread[seat], self.is_woken[seat] = 0, False
            for mail_id, kind, sender, *_ in page:
                if kind in ("answer", "board"):
                    self.in_hand[seat].add(mail_id)
                if kind == "request":
                    self.call("reply", token, mail_id, "answer")
                    if sender in SEATS:
                        self.unread[sender] += 1
            self.listen()

    @rule(seat=seats)
    def end_turn(self, seat):
        if seat not in self.tokens:
            return
        self.in_hand[seat].clear()
        if self.call("end_turn", self.tokens[seat])[0][0]:
            self.note_wake(seat)
            self.idle.discard(seat)
        else:
            self.idle.add(seat)
        if seat in self.has_read:
            self.tries[seat] = 0
        self.listen()

    @rule(seat=seats, status=st.sampled_from([0, 1]))
    def end_session(self, seat, status):
        if token := self.tokens.pop(seat, None):
            self.call("end_session", int(token.split("_")[1]), status)
            if seat not in self.has_read and self.unread[seat]:
                self.back_off(seat)
            else:
                self.tries[seat] = 0
            if status:
                self.unread[seat] += len(self.in_hand[seat] - self.crashed_on)
                self.crashed_on |= self.in_hand[seat]
            self.in_hand[seat].clear()
            self.is_woken[seat] = False
            self.idle.discard(seat)
            self.has_read.discard(seat)
            self.listen()

    def back_off(self, seat):
        """Checks the delay, and then stretches it so that only `let_time_pass` ends it."""
        delay = (1, 2, 5, 10, 20, 40, 80, 160, 320, 640, 1280, 1800)[min(self.tries[seat], 11)]
        [(seconds,)] = self.connection.execute(
            "SELECT extract(epoch FROM retry_at - (SELECT max(ended_at) FROM wakebus.session))"
            " FROM wakebus.seat WHERE name = %s",
            [seat],
        )
        assert delay <= seconds < 2 * delay
        self.connection.execute(
            "UPDATE wakebus.seat SET retry_at = now() + interval '1 day' WHERE name = %s", [seat]
        )
        self.tries[seat] += 1
        self.backing_off.add(seat)

    @rule(seat=seats)
    def pause_or_resume(self, seat):
        self.call("resume_seats" if seat in self.paused else "pause_seats", None, seat)
        self.paused ^= {seat}
        if seat not in self.paused:
            self.tries[seat] = 0
            self.backing_off.discard(seat)
        self.listen()

    @rule(seconds=st.sampled_from([70, 410, 1030, 3700]))
    def let_time_pass(self, seconds):
        self.now += seconds
        self.backing_off.clear()
        self.connection.execute("UPDATE wakebus.seat SET retry_at = now() WHERE tries > 0")
        self.connection.execute(
            "UPDATE wakebus.wake SET at = at - make_interval(secs => %s)", [seconds]
        )
        self.listen()

    @invariant()
    def no_window_is_exceeded(self):
        for seat in SEATS:
            assert all(self.count(seat, window) <= allowed for window, allowed in WINDOWS.items())

    @invariant()
    def waking_mail_has_a_wake_or_a_reason(self):
        for seat in SEATS:
            cannot_boot = seat not in self.tokens and (
                len(self.working()) >= CAP or seat in self.backing_off
            )
            is_deferred = (
                seat in self.paused or cannot_boot or not self.has_room_in_its_windows(seat)
            )
            assert not self.unread[seat] or self.is_woken[seat] or is_deferred

    def everything_is_delivered_in_the_end(self):
        for seat in [*self.paused]:
            self.pause_or_resume(seat)
        for _ in range(6):
            self.let_time_pass(3700)
            for seat in SEATS:
                self.read_and_answer(seat)
                self.end_session(seat, 0)
        assert self.unread == dict.fromkeys(SEATS, 0)


def test_no_waking_mail_is_lost_and_no_window_is_exceeded(team):
    with closing(connect(team.url)) as connection:
        run_state_machine_as_test(
            lambda: Bus(connection), settings=settings(max_examples=40, stateful_step_count=40)
        )
