import pytest
from playwright.sync_api import expect

from tests.console.dashboard.served import chromium
from tests.harness.team import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
def page(tmp_path):
    """A phone's page, which agrees to each confirmation. No script may fail or be blocked."""
    with chromium(tmp_path) as browser:
        page = browser.new_page(viewport={"width": 320, "height": 640})
        page.set_default_timeout(PATIENCE * 1000)
        faults = []

        def answer(dialog):
            if dialog.type != "confirm":
                faults.append(dialog.message)
            dialog.accept()

        page.on("dialog", answer)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda it: "Content Security" in it.text and faults.append(it.text))
        yield page
        assert faults == []
