from datetime import timedelta

from tests.console.scenes import HOSTILE
from tests.console.test_status import line_with
from wakebus.client.tasks import list_tasks, spend_by_seat, task_tree
from wakebus.supervisor.results import Problem, utc_now
from wakebus.supervisor.state import Incident, Span
from wakebus.supervisor.store import Store

HOUR = timedelta(hours=1)


def delegate(stage, body="Add rate limits"):
    """A task of $1.50 that lead answers in a second session, once tester has."""
    task = stage.ask("lead", body)
    stage.spend("lead", 0.25)
    part = stage.live["lead"].handoff("tester", "Test it").id
    stage.finish("lead")
    stage.live["tester"].inbox()
    stage.spend("tester", 1)
    answer = stage.live["tester"].reply(part, "They pass").id
    stage.team.sql(
        "INSERT INTO wakebus.answer_commit "
        "VALUES (%s, 1, %s, %s, 'tester', 'wakebus/tester', %s, %s)",
        *(answer, part, [task], f"{answer:08}" * 5, "Add the tests"),
    )
    stage.finish("tester")
    stage.live["lead"].inbox()
    stage.spend("lead", 0.25)
    stage.live["lead"].reply(task, "Done, with tests")
    stage.finish("lead")
    return task, part


def age(stage, interval):
    stage.age_spending(interval)
    stage.team.sql(
        "UPDATE wakebus.agent_org_handoff "
        "SET created_at = created_at - %s::interval, closed_at = closed_at - %s::interval",
        interval,
        interval,
    )


def cw(stage, *arguments, **options):
    stage.team.write({"lead": {"engine": "claude"}, "tester": {"engine": "claude"}})
    return stage.team.cw(*arguments, **options).stdout


def test_a_night_on_one_screen(stage):
    done, _ = delegate(stage)
    failed = stage.ask("tester", HOSTILE)
    stage.exit("tester", 3)
    waiting = stage.ask("lead", "Pick a database")
    stage.live["lead"].handoff("operator", "Postgres or SQLite?")
    with Store.of(stage.team.home).edit() as state:
        for title, ago in (("Last week's outage", 170 * HOUR), ("The database was down", 2 * HOUR)):
            span = Span(utc_now() - ago, utc_now() - ago + HOUR)
            state.incidents.append(Incident(title, Problem(title, title), [span]))

    text = cw(stage, "report", "--since", "12h")
    assert len(text.splitlines()) <= 30
    assert "\x1b" not in text
    assert line_with(text, "question:", "Postgres or SQLite?")
    assert line_with(text, f"#{done} ", "answered", "$1.50", "lead, tester", "Add rate limits")
    assert line_with(text, "commit 0000", "Done, with tests")
    assert line_with(text, "Spent: $1.50")
    assert line_with(text, "tester $1.00, lead $0.50")
    assert line_with(text, "over after 1h", "The database was down")
    assert "Last week" not in text

    found = stage.team.json("report")
    assert [(it["id"], it["state"], it["usd"]) for it in found["tasks"]] == [
        (failed, "failed", 0),
        (waiting, "open", 0),
        (done, "answered", 1.5),
    ]
    assert [need["kind"] for need in found["needs_you"]] == ["failure", "question"]
    token = stage.live["lead"].caller.credential
    stage.team.cw("report", env={"CW_TOKEN": token, "CW_DATABASE_URL": stage.team.url}, status=1)


def test_an_older_task_counts_while_it_is_open_and_when_it_ends(stage):
    old, _ = delegate(stage)
    slow, never = stage.ask("lead"), stage.ask("tester")
    age(stage, "2 hours")

    def ids(period):
        return sorted(task.id for task in list_tasks(stage.operator, period, None)[0])

    assert (ids(HOUR), ids(3 * HOUR)) == ([slow, never], [old, slow, never])
    assert spend_by_seat(stage.operator, HOUR) == []
    stage.live["lead"].reply(slow, "At last")
    stage.operator.cancel(never)
    assert ids(HOUR) == [slow, never]
    age(stage, "2 hours")
    assert ids(HOUR) == []


def test_a_busy_night_still_fits_and_a_failure_is_not_cut_off(stage):
    failed = stage.ask("tester")
    stage.exit("tester", 3)
    for number in range(40):
        request = stage.ask("lead", f"Task {number} " * 50)
        stage.live["lead"].reply(request, "Done\n" * 500)
    text = cw(stage, "report")
    assert len(text.splitlines()) <= 35
    assert line_with(text, f"#{failed} ", "failed")
    assert line_with(text, "40 answered, 1 failed")
    assert "and 33 more: cw report --all" in text
    assert "Task 0 " in cw(stage, "report", "--all")


def test_show_leads_to_the_sessions_that_worked_on_a_request_and_to_no_others(stage):
    delegate(stage, "An earlier task")
    task, part = delegate(stage)
    delegate(stage, "A later task")
    tree = task_tree(stage.operator, task)
    [branch] = tree.branches
    assert ([it.id for it in tree.sessions], tree.usd) == ([4, 6], 1.5)
    assert (branch.request.id, [it.id for it in branch.sessions], branch.usd) == (part, [5], 1)
    text = cw(stage, "show", task)
    assert line_with(text, f"#{part}", "cw logs tester --session 5")
    assert line_with(text, "wakebus/tester", "Add the tests")
