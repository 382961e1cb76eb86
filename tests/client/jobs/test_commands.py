"""`cw enqueue`, `cw work` and `cw jobs`, when nothing breaks but the job."""

import json
import signal

import pytest

from tests.client.jobs.crew import last_words
from tests.harness.team import PATIENCE, eventually
from wakebus.base.processes import Process

NASTY = '- it\'s "$(touch ran)" `touch ran` \\ é\x1b[2J\r\n\n'


def test_a_body_reaches_the_command_byte_for_byte_waiting_or_pushed(team, crew):
    waiting = json.loads(team.cw("enqueue", "q", "-", "--json", input=NASTY.encode()).stdout)
    worker = crew.start("--max-jobs", 5)
    run = crew.next_run()
    assert (run.id, run.body, run.attempt, run.env["CW_QUEUE"]) == (waiting["id"], NASTY, 1, "q")
    run.exit()
    # The longest body that fits a notification, the shortest that does not, and the limit.
    for body in (NASTY, "x" * 7899, "x" * 7900, "é" * (1 << 19)):
        crew.wait_until_idle()
        team.bus.enqueue("q", body)
        run = crew.next_run()
        assert run.body == body
        run.exit()
    assert last_words(worker) == "Completed 5 jobs.\n"
    assert crew.states() == []
    assert not (team.project / "ran").exists()


def test_lines_become_jobs_and_are_done_in_order(team, crew):
    assert len(team.json("enqueue", "q", "-", "--lines", input="a\n\nb b\r\nc")["ids"]) == 3
    assert team.cw("work", "q", "--until-empty", "--", "cat").stdout == "ab bc"


def test_the_limit_of_1_mib_is_for_each_line_and_not_for_the_input(team, crew):
    lines = [f"renders/scene-{number:06}.blend" for number in range(50_000)] + ["x" * (1 << 20)]
    ids = team.json("enqueue", "q", "-", "--lines", input="\ufeff" + "\r\n".join(lines))["ids"]
    assert team.sql("SELECT id, body FROM wakebus.job ORDER BY id") == list(
        zip(ids, lines, strict=True)
    )


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("yes", "100,000 jobs"),
        ("yes ''", "blank lines"),
        ("echo a; yes | tr -d '\\n'", "Line 2 is over the limit"),
        ("printf 'a\\n\\n\\377'", "Line 3 is not UTF-8"),
    ],
)
def test_endless_or_bad_lines_are_refused_and_add_nothing(team, crew, source, cause):
    shell = team.start("sh", "-c", f"({source}) | cw enqueue q - --lines")
    assert cause in shell.communicate(timeout=PATIENCE)[1]
    assert (shell.returncode, team.bus.queues()) == (1, [])


def test_a_failing_job_is_retried_then_kept_with_its_error_until_retried(team, crew):
    [job_id] = team.bus.enqueue("q", NASTY)
    fail = ("sh", "-c", 'printf "no luck \\033[2J$CW_JOB_ATTEMPT" >&2; exit 7')
    done = team.cw("work", "q", "--until-empty", "--attempts", 3, "--backoff", "10ms", "--", *fail)
    assert done.stderr.count("no luck") == 3

    [job] = team.json("jobs", "list", "q", "--state", "failed")
    assert (job["id"], job["attempts"], job["body"]) == (job_id, 3, NASTY)
    assert job["error"] == "The command exited with status 7.\nno luck \\x1b[2J3"
    for view in (("list", "q"), ("show", "q", job_id)):
        shown = team.cw("jobs", *view).stdout
        assert "status 7" in shown
        assert "\x1b" not in shown
    assert team.cw("jobs", "list").stdout.split()[6:] == ["q", "0", "0", "0", "1", "0"]

    crew.start()
    crew.wait_until_idle()
    assert team.json("jobs", "retry", "q") == {"retried": 1}
    run = crew.next_run()
    assert (run.id, run.attempt) == (job_id, 1)


def test_a_command_past_its_timeout_fails(team, crew):
    team.bus.enqueue("q", "slow")
    options = ("--job-timeout", "100ms", "--attempts", 1, "--until-empty")
    team.cw("work", "q", *options, "--", "sleep", 600)
    assert team.bus.jobs("q")[0].error == "The command was ended after 100ms."


def test_what_a_command_leaves_running_is_ended(team, crew):
    team.bus.enqueue("q", "a")
    script = 'sleep 600 & echo $!; exec "$@"'
    worker = crew.start(command=("sh", "-c", script, "sh", *crew.command))
    stray = Process.of(int(worker.stdout.readline()))
    crew.next_run().exit()
    assert stray.wait(PATIENCE)


def test_a_command_that_cannot_start_costs_no_job_an_attempt(team, crew):
    team.bus.enqueue("q", "a")
    assert "not on the PATH" in team.cw("work", "q", "--", "./missing", status=2).stderr
    (team.project / "broken").write_text("#!/no/such/interpreter\n")
    (team.project / "broken").chmod(0o755)
    assert "Cannot run ./broken" in team.cw("work", "q", "--", "./broken", status=2).stderr
    assert crew.states() == [("ready", 0)]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_stopped_worker_finishes_its_job_and_takes_no_other(team, crew, how):
    team.bus.enqueue("q", "a", "b")
    worker = crew.start()
    run = crew.next_run()
    worker.send_signal(how)
    run.exit()
    assert last_words(worker) == "Completed 1 job.\n"
    assert crew.states() == [("ready", 0)]


def test_a_second_signal_ends_the_command_and_puts_its_job_back(team, crew):
    team.bus.enqueue("q", "a")
    worker = crew.start()
    run = crew.next_run()
    worker.send_signal(signal.SIGINT)
    worker.send_signal(signal.SIGTERM)
    last_words(worker, status=1)
    assert not run.process.is_alive()
    assert crew.states() == [("ready", 0)]


def test_dropping_needs_a_choice_and_all_ends_a_running_command(team, crew):
    running, second, _ = team.bus.enqueue("q", "a", "b", "c")
    crew.start("--lease", "1s")
    run = crew.next_run()
    assert "Say which" in team.cw("jobs", "drop", "q", status=2).stderr
    assert "is running" in team.cw("jobs", "drop", "q", second, running, status=1).stderr
    assert team.json("jobs", "drop", "q", "--failed") == {"dropped": 0}
    assert team.json("jobs", "drop", "q", second) == {"dropped": 1}
    assert team.json("jobs", "drop", "q", "--all") == {"dropped": 2}
    assert run.process.wait(PATIENCE)

    team.bus.enqueue("q", "afresh")
    crew.next_run().exit()
    eventually(lambda: crew.states() == [])
