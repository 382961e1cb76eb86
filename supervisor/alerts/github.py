"""Alerts as GitHub issues: one for each incident, and one for the published heartbeat."""

import secrets

from wakebus.config.supervisor import GitHub
from wakebus.supervisor.alerts.channel import Channel
from wakebus.supervisor.context import Context
from wakebus.supervisor.github_issues.markdown import title
from wakebus.supervisor.github_issues.published_heartbeat import PUBLISH_EVERY
from wakebus.supervisor.results import GITHUB, Result
from wakebus.supervisor.state import State
lazy from wakebus.supervisor.github_issues import publishing
lazy from wakebus.supervisor.github_issues.tracker import Draft, Marker, Tracker


class GitHubIssues(Channel):
    name = check = GITHUB
    every = PUBLISH_EVERY

    def is_set_up(self, context: Context) -> bool:
        return context.settings.github is not None

    def has_news(self, context: Context, state: State) -> bool:
        return publishing.has_news(context.config.name, state)

    def deliver(self, context: Context) -> Result:
        github, config = _settings(context), context.config
        return publishing.publish(
            context.store, config.name, github.repo, github.assignees, sleeps=config.sleeps
        )

    def send_test(self, context: Context, headline: str, text: str) -> str:
        github = _settings(context)
        marker = Marker("test", context.config.name, secrets.token_hex(4))
        with Tracker(github.repo).explained() as tracker:
            draft = Draft(marker, title(headline), text, is_open=False)
            return f"opened and closed {tracker.put(draft, [], None, github.assignees).html_url}"


def _settings(context: Context) -> GitHub:
    assert context.settings.github  # A channel is used only once it is set up.
    return context.settings.github
