import shutil

import pytest
import yaml

from tests.rfcgate.clone import PROJECT, Clone, assert_passed, assert_refused

CONFIG = ".pre-commit-config.yaml"
OWN_HOOK = (
    "{id: own, name: own, entry: sh -c 'echo ran >> .git/own.log', language: system, "
    "always_run: true}"
)


@pytest.mark.parametrize(
    "config",
    [
        None,
        "repos: []\n",
        f"# Mine\nrepos:  # all\n-   repo: local\n    hooks: [{OWN_HOOK}]\nfail_fast: true\n",
        f"---\r\ndefault_stages: [pre-commit]\r\nrepos: [{{repo: local, hooks: [{OWN_HOOK}]}}]\r\n",
        f"\ufeffrepos:\n  - repo: local\n    hooks: [{OWN_HOOK}]",
    ],
    ids=["none", "empty", "commented", "flow-crlf", "bom-unterminated"],
)
def test_the_config_gains_the_gate_once_and_undo_restores_it(repo, config):
    file = repo.path / CONFIG
    if config:
        repo.write(CONFIG, config)
    assert_passed(repo.gate("install"), f"git add {CONFIG}")
    installed = file.read_bytes()
    repo.must("install")
    assert file.read_bytes() == installed
    ids = [hook["id"] for source in yaml.safe_load(installed)["repos"] for hook in source["hooks"]]
    assert ids == ["rfcgate", "rfcgate-early"] + ["own"] * ("own" in (config or ""))
    assert_passed(repo.gate("doctor"))

    repo.must("install", "--undo")
    assert (file.read_bytes().decode() if file.exists() else None) == config
    assert list((repo.path / ".git/hooks").iterdir()) == []


def test_the_users_hooks_go_on_running_once_each(repo):
    script = "#!/bin/sh\necho ran >> .git/script.log\n"
    repo.write(".git/hooks/commit-msg", script)
    (repo.path / ".git/hooks/commit-msg").chmod(0o755)
    repo.write(CONFIG, f"exclude: ^\\.\nrepos:\n- repo: local\n  hooks: [{OWN_HOOK}]\n")
    assert_passed(repo.run("pre-commit", "install"))
    repo.must("install")

    repo.edit()
    assert_passed(repo.hooked_commit("Change\n\nRFC: 1"), "Approved by RFC 1")
    assert repo.read(".git/script.log") == repo.read(".git/own.log") == "ran\n"
    repo.must("install", "--undo")
    assert repo.read(".git/hooks/commit-msg") == script
    assert (repo.path / ".git/hooks/pre-commit").exists()


def test_a_branch_from_before_the_gate_still_takes_commits(hooked):
    hooked.git("switch", "--detach", "before-gate")
    hooked.edit("README.md")
    assert_passed(hooked.hooked_commit("Unrelated"))


def test_a_broken_config_or_a_hooks_path_stops_it_before_any_change(repo):
    repo.write(CONFIG, "repos: [\n")
    assert_refused(repo.gate("install"), CONFIG, status=2)
    repo.git("config", "core.hooksPath", "elsewhere")
    assert_refused(repo.gate("install"), "git config --unset-all core.hooksPath")
    assert repo.read(CONFIG) == "repos: [\n"


def test_another_repository_uses_the_published_hooks(repo, tmp_path):
    """With `language: system` laid over them, so that pre-commit downloads nothing."""
    provider = Clone(tmp_path / "provider", repo.keys)
    provider.write(".pre-commit-hooks.yaml", (PROJECT / ".pre-commit-hooks.yaml").read_bytes())
    provider.git("init")
    hooks = [{"id": id_, "language": "system"} for id_ in ("rfcgate", "rfcgate-early")]
    source = {"repo": provider.path.as_uri(), "rev": provider.commit("Publish"), "hooks": hooks}
    repo.write(CONFIG, yaml.safe_dump({"repos": [source]}))
    assert "changed" not in repo.must("install")
    repo.commit("Use the gate")

    repo.edit()
    assert_passed(repo.hooked_commit("Change\n\nRFC: 1"), "Approved by RFC 1")
    assert "cites no RFC" in repo.run("git", "revert", "--no-edit", "HEAD").text


def test_this_repository_once_armed_refuses_a_change_to_the_listener(tmp_path, keys):
    # The files and not the history, which a source archive or a CI checkout may lack.
    project = Clone(tmp_path, keys)
    for name in ("listener", "rfcs"):
        shutil.copytree(PROJECT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.pyc"))
    shutil.copy(PROJECT / CONFIG, tmp_path)
    policy = yaml.safe_load(project.read("rfcs/policy.yaml"))
    policy["roles"] = {role: [] for role in policy["roles"]}
    project.write("rfcs/policy.yaml", yaml.safe_dump(policy))
    project.git("init")
    project.commit("Start")
    assert "changed" not in project.must("install")
    project.arm()
    assert_passed(project.hooked_commit("Arm the RFC gate"))
    assert "broken" not in {rfc["state"] for rfc in project.json("status")["rfcs"]}

    paths = ("listener/__init__.py", "wakebus/sql/new.sql", "rfcgate/new.py")
    paths += ("wakebus/db/doorbell.py", "hooks/wakebus-listener.service", "pyproject.toml")
    for path in paths:
        project.edit(path)
    assert_refused(project.hooked_commit("Change"), *paths)
