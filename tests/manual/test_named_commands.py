"""Each `cw` and `rfcgate` command that the manual names exists, with its options."""

import re

import click
import pytest

from rfcgate.cli import main as rfcgate
from tests.manual.reading import PAGES, inline_code, steps
from wakebus.cli import cw

PROGRAMS = {"cw": cw, "rfcgate": rfcgate}
_COMMAND = re.compile(r"(?:^|[;(&] *|\| +)(?:\w+=\S* )*(cw|rfcgate) ((?:(?! \| |[;&)#]).)*)", re.M)


def mistakes(code):
    """The words that are no command or option. Capitals and … are placeholders."""
    for program, rest in _COMMAND.findall(re.sub(r"'[^']*'|\"[^\"$]*\"", "TEXT", code)):
        command = PROGRAMS[program]
        words = iter(re.sub(r"[][]", "", rest).split())
        for word in words:
            context = click.Context(command, **command.context_settings)
            options = {
                name: option
                for option in command.get_params(context)
                if isinstance(option, click.Option)
                for name in (*option.opts, *option.secondary_opts)
            }
            if word == "--":
                break
            if re.match(r"--?[a-z]", word):
                names = [it.partition("=")[0] for it in word.rstrip("…").split("|")]
                yield from (name for name in names if name[0] == "-" and name not in options)
                if word in options and not options[word].is_flag:
                    next(words, None)
            elif isinstance(command, click.Group):
                if not word[0].islower():
                    break
                found = {name: command.get_command(context, name) for name in word.split("|")}
                yield from (name for name, it in found.items() if not it)
                if not (command := found.popitem()[1]):
                    break


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_that_a_page_names_exist(page):
    code = inline_code(page) + [step.text for step in steps(page) if step.language == "sh"]
    assert {it: wrong for it in code if (wrong := list(mistakes(it)))} == {}


@pytest.mark.parametrize(
    ("code", "wrong"),
    [
        ("cw stpo --all", ["stpo"]),
        ("cw db bakup FILE", ["bakup"]),
        ("cw up && cw jobs list QUEUE [--status S]", ["--status"]),
        ('psql "$(cw db uri)"', ["uri"]),
        ("ls | rfcgate new 'A --title' --scopes x", ["--scopes"]),
        ("cw --as ceo inbox --json | jq -r .", []),
        ("cw work q --until-empty -- make --silent", []),
    ],
)
def test_a_mistake_is_found(code, wrong):
    assert list(mistakes(code)) == wrong
