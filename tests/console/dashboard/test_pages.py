import html
import re
from decimal import Decimal

from tests.console.dashboard.served import Served
from tests.console.scenes import delegation
from wakebus.client.spending import ModelCall
from wakebus.console.dashboard.plots import SPEND_STEPS, spend_plot


def walk(served, path, pattern, link="next", **query):
    """What matches on each page, going by the pager's links."""
    found, text = [], served.read(path, **query).text
    while True:
        found += re.findall(pattern, text)
        if not (more := re.search(f'rel="{link}" href="([^"]+)"', text)):
            return found
        target = html.unescape(more[1])
        text = served.read(target if target[0] == "/" else path + target).text


def test_paging_and_search_reach_every_message_seat_and_task(team):
    names = [f"seat{number}" for number in range(60)]
    team.up(names)
    team.bus.control.pause(None)
    sent = [team.bus.handoff(names[n % 2], f"Part {n} {'50%_É' * (n % 2)}").id for n in range(110)]
    served = Served(team)

    def mail(**query):
        return [int(it) for it in walk(served, "/mail", r'id="mail-(\d+)"', **query)]

    assert mail(kind="request") == sent[::-1]
    assert mail(q="50%_é") == mail(to="seat1") == sent[:0:-2]
    assert "Did you mean seat1" in served.read("/mail", to="seat1x").text
    assert sorted(walk(served, "/seats", r'id="seat-(seat\d+)"')) == sorted(names)
    assert walk(served, "/seats", r'id="seat-(\w+)"', q="SEAT59") == ["seat59"]
    assert sorted(map(int, walk(served, "/tasks", r'id="task-(\d+)"'))) == sent


def test_a_long_transcript_is_paged_and_shown_as_text(team):
    team.up(["lead"])
    log = team.home.session_log("lead", 7)
    log.parent.mkdir(parents=True)
    log.write_text("".join(f"<b>\x1b{number}\n" for number in range(1800)))
    lines = walk(Served(team), "/sessions/lead/7", r"&lt;b&gt;\\x1b(\d+)", "prev")
    assert lines[0] == "1300"
    assert set(map(int, lines)) == set(range(1800))


def test_bad_input_is_named_and_changes_nothing(team):
    first, second, _ = delegation(team)
    served = Served(team)
    for path, code, words in (
        ("/mail/99999", 404, "There is no mail 99999"),
        ("/mail/" + "9" * 30, 400, "whole number"),
        ("/mail?before=²", 400, "whole number"),
        ("/mail?q=%00", 400, "must be text"),
        ("/mail?q=" + "x" * 201, 400, "200 characters"),
        ("/tasks?since=ever", 400, "not a duration"),
        ("/seats?page=0", 400, "whole number"),
        ("/sessions/.hidden/1", 404, "cannot be a seat"),
        ("/sessions/nobody", 200, "no transcript"),
        ("/nowhere", 404, "no such page"),
    ):
        response = served.read(path)
        assert (response.status_code, words in response.text) == (code, True), path
    for action, fields, code, words in (
        ("stop", {"seat": ""}, 400, "seat"),
        ("stop", {"seats": "lead"}, 400, "unknown field"),
        ("pause", {"seat": "leed"}, 409, "Did you mean lead?"),
        ("pause", {"seat": "a\0"}, 409, "NUL"),
        ("approve", {"id": 2**63}, 400, "id"),
        ("approve", {"id": 5}, 409, "There is no approval 5"),
        ("add", {"amount": "lots"}, 400, "not an amount"),
        ("answer", {"id": second, "text": "Done"}, 409, "builder"),
        ("answer", {"id": first, "text": "x" * (3 << 20)}, 413, "1 MiB"),
    ):
        response = served.act(action, **fields)
        assert (response.status_code, words in response.text) == (code, True), response.text
    assert team.state("builder") == "running"
    assert team.replies(second, "answer") == []


def test_the_plot_follows_the_sliding_window_and_what_was_added(team):
    *_, builder = delegation(team, budget="10usd/1h")
    for key, usd in enumerate((1, 2, 4)):
        builder.bus.session.record_calls([ModelCall(str(key), "m", 1, 0, 0, 1, Decimal(usd))])
    team.sql("UPDATE wakebus.model_call SET at = now() - (4.5 - usd) * interval '26 minutes'")
    team.bus.spending.add("10usd")
    [budget] = team.bus.spending.budgets()
    plot = spend_plot(team.bus, budget)

    def dollars(line):
        values = [round(20 - float(point.split(",")[1]) / 5) for point in line.split()]
        return [values[minutes * SPEND_STEPS // 60] for minutes in (0, 40, 50, 60)]

    # The calls were 91, 65 and 13 minutes ago.
    assert dollars(plot.spent_line) == [3, 2, 6, 4]
    assert dollars(plot.limit_line) == [10, 10, 10, 20]
    assert plot.spent.value == budget.spent
