import os
import subprocess
import sysconfig
from pathlib import Path
from unittest import mock

import pytest

from tests.harness.programs import require_program
from tests.rfcgate.clone import CONFIG, CORE, DAY, PROJECT, Clone


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """All that the gate and git get to see: no agent socket, no settings, no outer repository."""
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(
        "[user]\nname = builder\nemail = builder@example.com\n"
        "[init]\ndefaultBranch = main\n[pull]\nrebase = false\n"
        "[gc]\nauto = 0\n[maintenance]\nauto = false\n"
    )
    return {
        "HOME": str(home),
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(tmp_path_factory.getbasetemp()),
        "LC_ALL": "C.UTF-8",
    }


@pytest.fixture(scope="session")
def outer_environment():
    return dict(os.environ)


@pytest.fixture(autouse=True)
def isolated(outer_environment, environment):
    with mock.patch.dict(os.environ, environment, clear=True):
        yield


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in ("architect", "founder", "deputy", "spare", "intruder", "accomplice"):
        command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", folder / name]
        subprocess.run(command, check=True)
    return folder


@pytest.fixture(scope="session")
def originals(tmp_path_factory, environment, keys):
    """The stages of one repository's life, each made once and copied for a test."""
    folder = tmp_path_factory.mktemp("originals")
    with mock.patch.dict(os.environ, environment, clear=True):
        plain = Clone(folder / "plain", keys)
        plain.write(CORE, "".join(f"step {n}\n" for n in range(20)))
        plain.write("listener/engines.py", "engines\n")
        plain.write("db/schema.sql", "schema\n")
        plain.write("README.md", "readme\n")
        plain.git("init", "--quiet", "--template=")
        plain.commit("Start", ago=60 * DAY)
        plain.git("tag", "before-gate")

        armed = plain.copy(folder / "armed")
        armed.must("init", "--protect", "/listener/", "*.sql")
        armed.arm()
        armed.commit("Arm the gate", ago=50 * DAY)
        armed.approved("--scope", CORE)
        armed.commit("Approve RFC 1", ago=40 * DAY)

        hooked = armed.copy(folder / "hooked")
        hooked.must("install")
    return {"plain": plain, "armed": armed, "hooked": hooked}


@pytest.fixture
def plain(originals, tmp_path):
    """A repository with no gate."""
    return originals["plain"].copy(tmp_path / "plain")


@pytest.fixture
def repo(originals, tmp_path):
    """Armed. It protects /listener/ and *.sql, and RFC 1 is approved for listener/loop.py."""
    return originals["armed"].copy(tmp_path / "repo")


@pytest.fixture
def hooked(originals, tmp_path):
    """As `repo`, with the gate's hooks installed."""
    return originals["hooked"].copy(tmp_path / "hooked")


@pytest.fixture
def configured(repo):
    """As `repo`, with the entry that release 0.1 added to the pre-commit config."""
    released = Path(__file__).with_name("enforce") / "released-pre-commit-config.yaml"
    repo.write(CONFIG, released.read_text())
    repo.commit("Add the gate to pre-commit", ago=40 * DAY)
    return repo


@pytest.fixture
def program(outer_environment):
    """Finds an outside program, among those of `make tools` too."""
    folders = ("conda/bin", "hooks/node_modules/.bin", "engines/node_modules/.bin")

    def find(name):
        with mock.patch.dict(os.environ, outer_environment):
            return require_program(name, *(PROJECT / ".tools" / folder for folder in folders))

    return find
