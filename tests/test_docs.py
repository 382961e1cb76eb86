"""The manual says what the product does."""

import re
import subprocess

import pytest

from tests.command_reference import PAGE, reference
from tests.manual.reading import PAGES, ROOT, blocks
from wakebus.config.reading import read_config


def test_the_quickstart_works(embedded_team):
    team = embedded_team
    [script] = [block for block in blocks(ROOT / "README.md", "sh") if block.startswith("cw init")]
    folder = team.project.rename(team.project.with_name("test"))  # which names the bus
    shell = team.start("sh", "-e", "-c", script, cwd=folder, stderr=subprocess.STDOUT)
    said = shell.communicate(timeout=150)[0]
    assert shell.returncode == 0, said
    assert "You said: Are you there?\n" in said
    assert said.count("Are you there?") >= 4  # in the history too
    assert said.endswith("test is down.\n")


def test_every_example_of_the_config_is_valid(tmp_path):
    settings = re.compile(r"^(name|seats|database|supervisor|wake_limit):", re.MULTILINE)
    examples = [block for page in PAGES for block in blocks(page, "yaml") if settings.search(block)]
    assert len(examples) > 5
    for example in examples:
        path = tmp_path / "wakebus.yaml"
        path.write_text(example if "name:" in example else f"name: acme\n{example}")
        read_config(path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings
            ]


def test_the_command_reference_is_current():
    assert PAGE.read_text() == reference(), "run: python -m tests.command_reference"
