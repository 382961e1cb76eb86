"""Types each page's commands, SQL and Python in order, as pages.py arranges."""

import re
import signal
import subprocess
import sys

import pytest

from tests.harness.programs import require_program
from tests.harness.team import PATIENCE
from tests.manual.pages import EVERY_PAGE, PAGE_RULES, SEATS, Run
from tests.manual.reading import PAGES, steps

# A command that starts otherwise might reach beyond the test, so it runs only if a rule says so.
_STAYS_LOCAL = re.compile(r"(\w+=\S* )*(cw|rfcgate|git (add|commit)|\$EDITOR) ")
_ENVIRONMENT = {
    "EDITOR": "true",
    "GIT_CONFIG_NOSYSTEM": "1",
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "builder"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "builder@example.com"),
}


def plan(page):
    """Each step that is to run, with its rule."""
    rules = EVERY_PAGE | PAGE_RULES.get(page.name, {})
    for step in steps(page):
        starts = [start for start in rules if step.text.startswith(start)]
        assert starts or step.language != "sh" or _STAYS_LOCAL.match(step.text), (
            f"Add a line to tests/manual/pages.py, or mark the block as text: {step.text}"
        )
        rule = rules[max(starts, key=len)] if starts else Run()
        if isinstance(rule, Run):
            yield step, rule


def start(team, language, text):
    if language == "sql":
        argv = [require_program("psql"), "-X", "-v", "ON_ERROR_STOP=1", team.url, "-c", text]
    else:
        argv = [sys.executable, "-c", text] if language == "python" else ["sh", "-e", "-c", text]
    # With no terminal, nothing can ask the person who runs the tests for a passphrase.
    return team.start(*argv, stderr=subprocess.STDOUT, start_new_session=True)


def finish(child, status=0):
    said = child.communicate(timeout=4 * PATIENCE)[0]
    assert child.returncode == status, f"{child.args[-1]}\n{said}"
    return said


def without_numbers(text):
    return re.sub(r"\d+", "N", text)


@pytest.mark.parametrize("page", [it for it in PAGES if any(steps(it))], ids=lambda it: it.name)
def test_a_page_works_as_typed(page, request):
    if not (planned := list(plan(page))):
        return  # plan() has checked that each step has its reason
    team = request.getfixturevalue("team")
    team.env |= _ENVIRONMENT
    if not any(rule.without_bus for _, rule in planned):
        team.up(SEATS, host="studio")
    for step, rule in planned:
        if rule.before:
            finish(start(team, "sh", rule.before))
        text = step.text
        for old, new in rule.swap.items():
            assert old in text
            expanded = finish(start(team, "sh", f'printf %s "{new}"')) if "$(" in new else new
            text = text.replace(old, expanded)
        if rule.interrupt:
            child = start(team, step.language, f"exec {text}")
            assert child.stdout.readline().startswith(rule.interrupt)
            child.send_signal(signal.SIGINT)
            child.wait(PATIENCE)
            continue
        said = finish(start(team, step.language, rule.prefix + text), rule.status)
        if rule.same_output:
            assert without_numbers(said) == without_numbers(step.output)
        if rule.after:
            finish(start(team, "sh", rule.after))


def test_every_rule_is_for_something_that_the_manual_still_says():
    texts = {page.name: [step.text for step in steps(page)] for page in PAGES}
    unused = [
        (name, start)
        for name, rules in PAGE_RULES.items()
        for start in rules
        if not any(text.startswith(start) for text in texts.get(name, []))
    ]
    assert unused == []
