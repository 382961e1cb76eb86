from contextlib import ExitStack

import pytest

from tests.engines.seats import Agent

# The promises that CI checks on every engine. It checks the others on claude and codex.
ON_EVERY_ENGINE = {
    "test_mail_boots_it_and_later_mail_resumes_the_conversation",
    "test_it_asks_sleeps_and_runs_exactly_the_approved_call_once_after_a_restart",
    "test_a_loop_stops_at_the_budget_and_goes_on_in_its_conversation_when_there_is_more",
    "test_every_call_counts_once_with_subagents_and_across_resumes",
    "test_a_cancel_ends_the_turn_with_its_command_and_the_conversation_goes_on",
    "test_it_commits_unasked_and_the_projects_hook_runs",
    "test_twenty_messages_during_a_long_turn_give_one_wake",
    "test_a_control_port_is_on_loopback_and_needs_its_secret",
    "test_the_pinned_engine_is_found_at_its_tested_version",
}


def pytest_itemcollected(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    is_further_engine = any(it in ("opencode", "reasonix") for it in parameters)
    if is_further_engine and item.originalname not in ON_EVERY_ENGINE:
        item.add_marker("slow")


@pytest.fixture
def hire(team):
    """Makes an `Agent`. Nothing runs until its `up`, or the team's."""
    with ExitStack() as stack:

        def make(*names, **settings):
            agent = stack.enter_context(Agent(team, *names, **settings))
            stack.callback(agent.print_evidence)  # pytest shows it when the test fails
            return agent

        yield make


@pytest.fixture(params=["claude", "codex", "opencode", "reasonix"])
def agent(request, hire):
    return hire(request.param)
