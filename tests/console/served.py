"""A running `cw dashboard`, and a browser for it."""

import json
from contextlib import contextmanager

import requests
from playwright.sync_api import sync_playwright

from tests.harness.programs import require_program
from tests.harness.terminal import piped


class Served:
    def __init__(self, team):
        self.output = piped(team, "dashboard", "--port", 0, "--json")
        self.url = json.loads(self.output.wait_for("\n"))["url"]
        self.origin, _, self.token = self.url.partition("/?token=")

    def get(self, path, method="GET", **options):
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            return session.request(method, self.origin + path, timeout=45, **options)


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
