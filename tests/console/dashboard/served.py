"""A running `cw dashboard`, and a browser for it."""

import json
from contextlib import contextmanager

import requests
from playwright.sync_api import sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.programs import require_program
from tests.harness.team import PATIENCE
from tests.harness.terminal import piped


class Client:
    def __init__(self, url):
        self.url = url
        self.origin, _, self.token = url.partition("/?token=")

    def get(self, path, method="GET", **options):
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            return session.request(method, self.origin + path, timeout=PATIENCE, **options)

    def read(self, path, **query):
        """With the token."""
        return self.get(path, params=query | {"token": self.token})

    def act(self, action, headers=None, **fields):
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        return self.get("/actions", "POST", json={"action": action, **fields}, headers=headers)

    def samples(self):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return {(it.name, *it.labels.values()): it.value for f in families for it in f.samples}


class Served(Client):
    def __init__(self, team):
        self.output = piped(team, "dashboard", "--port", 0, "--json")
        super().__init__(json.loads(self.output.wait_for("\n"))["url"])


@contextmanager
def chromium(home):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=require_program("chromium"),
            env={"HOME": str(home), "PATH": "/usr/bin:/bin"},
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
        )
        yield browser
        browser.close()
