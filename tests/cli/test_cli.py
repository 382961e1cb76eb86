import shlex
import shutil
import subprocess

import click
import pytest

from rfcgate.cli import main as rfcgate
from tests.harness.programs import require_program
from tests.harness.team import Team
from tests.test_install import install
from wakebus.cli import COMMANDS, cw


def every_command(command, parent=None, name=None):
    context = click.Context(command, parent, name)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from every_command(command.get_command(context, child), context, child)


@pytest.fixture
def project(short_tmp):
    with Team(short_tmp, None) as team:
        team.write(["builder", "tester"])
        yield team


@pytest.mark.parametrize(("name", "program"), [("cw", cw), ("rfcgate", rfcgate)])
def test_every_command_has_an_example_of_itself(name, program):
    def has_example(context):
        return context.command_path in context.get_help().partition("Example")[2]

    contexts = [it for it in every_command(program, name=name) if not it.command.hidden]
    assert len(contexts) > 10
    assert [context.command_path for context in contexts if not has_example(context)] == []


def test_the_summaries_name_real_commands():
    names = [name for section in COMMANDS.values() for name in section]
    assert [cw.get_command(click.Context(cw), name).name for name in names] == names


def test_bash_completes_commands_options_and_seats(project):
    def completions(line):
        words = shlex.split(line)
        script = (
            f'eval "$(cw completion bash)"; COMP_WORDS=({line}); COMP_CWORD={len(words) - 1}; '
            f'_{words[0]}_completion {words[0]}; echo "${{COMPREPLY[@]}}"'
        )
        bash = [require_program("bash"), "-c", script]
        return subprocess.check_output(
            bash, cwd=project.project, env=project.env, text=True
        ).split()

    assert completions("cw ha") == ["handoff"]
    assert completions("cw status --w") == ["--watch"]
    assert completions("cw handoff b") == ["builder"]
    assert completions("cw history --to t") == ["tester"]
    assert completions("cw token create b") == ["builder"]
    assert completions("rfcgate app") == ["approve"]


def test_workflows_are_added_and_removed_and_the_users_own_are_kept(project):
    assert "git repository" in project.cw("workflows", "add", status=2).stderr
    subprocess.run(["git", "init", "-q", project.folder], env=project.env, check=True)
    folder = project.folder / ".github" / "workflows"
    project.cw("workflows", "add")
    names = ["rfcgate-audit.yml", "rfcgate.yml", "wakebus-beacon.yml"]
    assert sorted(path.name for path in folder.iterdir()) == names
    assert "cw beacon check" in (folder / "wakebus-beacon.yml").read_text()

    (folder / "rfcgate.yml").write_text("mine")
    assert "--force" in project.cw("workflows", "add", status=1).stderr
    project.cw("workflows", "remove")
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]
    project.cw("workflows", "add", "gate", "--force")
    assert sorted(path.name for path in folder.iterdir()) == names[:2]
    assert "rfcgate verify" in (folder / "rfcgate.yml").read_text()


def test_an_installed_wheel_holds_the_workflows_and_units(project):
    def run(*argv):
        return subprocess.check_output(argv, cwd=project.project, env=project.env, text=True)

    source, _ = install(project.folder, "wheel", run)
    shutil.rmtree(source)
    installed = project.folder / "venv/bin/cw"
    run("git", "init", "-q")
    run(installed, "workflows", "add")
    assert len(list(project.project.glob(".github/workflows/*.yml"))) == 3
    units = run(installed, "service", "print", "--manager", "systemd", "--scheduled")
    assert f'"{installed.parent}/python"' in units
    assert "[Timer]" in units
