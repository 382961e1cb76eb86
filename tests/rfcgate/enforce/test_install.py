"""Installing beside other people's hooks, and what `doctor` says of the result."""

import shutil
import sysconfig

import yaml

from tests.rfcgate.clone import CONFIG, CORE, PROJECT, Clone, assert_passed, assert_refused

CITED = "Change\n\nRFC: 1"
OWN_HOOK = (
    "{id: own, name: own, entry: sh -c 'echo ran >> .git/own.log', language: system, "
    "always_run: true, stages: [%s]}"
)


def assert_gated(repo, env=None):
    repo.edit()
    assert_refused(repo.run("git", "commit", "-am", "Change", env=env), "cites no RFC")
    assert_passed(repo.run("git", "commit", "-am", CITED, env=env), "Approved by RFC 1")


def hooks_finding(repo):
    return next(finding for finding in repo.json("doctor") if finding["name"] == "hooks")


def install_as_released(repo):
    for stage in ("prepare-commit-msg", "commit-msg"):
        assert_passed(repo.run("pre-commit", "install", "--allow-missing-config", "-t", stage))
        repo.git("config", "--add", "rfcgate.addedStage", stage)
    repo.git("config", "rfcgate.program", shutil.which("rfcgate"))


def test_an_edit_made_while_the_hooks_run_is_kept(hooked):
    # The gate's program is wrapped, so that the other person's edit falls inside every hook.
    hooked.script(".git/slow", 'echo theirs >> listener/engines.py; exec rfcgate "$@"')
    hooked.git("config", "rfcgate.program", hooked.path / ".git/slow")
    hooked.write("listener/engines.py", "unstaged\n")
    hooked.edit("README.md")
    commit = ("git", "commit", "--edit", "-m", "Unrelated", "README.md")
    assert_passed(hooked.run(*commit, env={"GIT_EDITOR": "true"}))
    assert hooked.read("listener/engines.py") == "unstaged\ntheirs\ntheirs\n"


def test_the_users_hooks_run_once_each_under_their_own_names_and_undo_restores_them(repo):
    repo.write(".git/hooks/log.sh", 'log() { echo "$@" >> .git/own.log; }\n')
    repo.script("tools/hook", '. "$(dirname "$0")/log.sh"; log "$(basename "$0")"')
    (repo.path / ".git/hooks/commit-msg").symlink_to("../../tools/hook")
    repo.script(".git/hooks/reference-transaction", "cat >> .git/refs.log")
    repo.commit("Add a tool")
    before = sorted((repo.path / ".git").glob("hooks*/*"))
    repo.must("install")
    repo.must("install")
    assert repo.git("status", "--porcelain") == ""
    assert_gated(repo)
    assert repo.read(".git/own.log") == "commit-msg\n"
    assert f"{repo.head} refs/heads/main" in repo.read(".git/refs.log")

    repo.script("tools/hook", "echo Not today; exit 1")
    assert_refused(repo.hooked_commit("Unrelated"), "Not today")
    repo.must("install", "--undo")
    assert sorted((repo.path / ".git").glob("hooks*/*")) == before
    assert (repo.path / ".git/hooks/commit-msg").is_symlink()


def test_pre_commits_own_hooks_go_on_running_even_when_it_is_installed_again(repo):
    repo.write(CONFIG, f"repos:\n- repo: local\n  hooks: [{OWN_HOOK % 'commit-msg'}]\n")
    repo.commit("Use pre-commit")
    repo.script(".git/hooks/commit-msg", "echo ran >> .git/script.log")
    for command in ("pre-commit install -t commit-msg", "rfcgate install") * 2:
        assert_passed(repo.run(*command.split()))
    assert_gated(repo)
    assert repo.read(".git/script.log") == repo.read(".git/own.log") == "ran\n"


def test_released_hooks_keep_working_until_install_moves_the_clone_over(configured):
    configured.script(".git/hooks/commit-msg", "echo ran >> .git/script.log")
    install_as_released(configured)
    assert hooks_finding(configured)["ok"]
    assert_gated(configured)
    configured.git("config", "rfcgate.program", "/nowhere/rfcgate")
    assert not hooks_finding(configured)["ok"]

    unreachable = "  - {repo: /nowhere, rev: v1.0, hooks: [{id: lint}]}\n"
    configured.write(CONFIG, configured.read(CONFIG) + unreachable)
    configured.commit("Add a linter")
    assert_passed(configured.gate("install"), "pre-commit no longer runs")
    assert configured.git("status", "--porcelain") == ""
    assert_gated(configured)
    assert configured.read(".git/script.log") == "ran\nran\n"


def test_through_pre_commit_an_amend_is_judged_as_the_whole_commit(configured):
    install_as_released(configured)
    base = configured.head
    configured.edit("README.md")
    configured.change(CITED)
    refusal = configured.run("git", "commit", "--amend", "-m", "Reworded")
    assert_refused(refusal, "cites no RFC", "git commit --amend -m Reworded")

    configured.git("checkout", base, "--", CORE)
    assert_passed(configured.run("git", "commit", "--amend", "-m", "Only the readme"))
    assert_passed(configured.gate("verify", f"{base}..HEAD"))


def test_the_runbook_works_when_rfcgate_will_not_start(hooked):
    hooked.git("config", "rfcgate.program", "/nowhere/rfcgate")
    assert "cannot find /nowhere/rfcgate" in hooks_finding(hooked)["detail"]
    hooked.edit()
    commit = ("git", "commit", "-am", "Fix\n\nHotfix: nothing wakes")
    assert_refused(hooked.run(*commit), "rfcgate install")
    assert_passed(hooked.run(*commit, env={"SKIP": "rfcgate,rfcgate-early"}))


def test_doctor_accepts_a_hand_written_hook_only_if_it_reaches_the_gate(repo):
    repo.script(".git/gate", 'exec rfcgate check "$@"')
    repo.script(".git/hooks/prepare-commit-msg", '.git/gate --early "$1"')
    repo.script(".git/hooks/commit-msg", '# rfcgate check "$1"')
    assert not hooks_finding(repo)["ok"]
    repo.script(".git/hooks/commit-msg", '.git/gate "$1"')
    assert hooks_finding(repo)["ok"]


def test_huskys_hooks_go_on_running_and_the_gate_survives_its_reinstall(repo, program):
    husky = program("husky")
    for stage in ("pre-commit", "commit-msg"):
        repo.write(f".husky/{stage}", f"echo {stage} >> .git/own.log\n")
    repo.commit("Use husky")
    assert_passed(repo.run(husky))
    repo.must("install")
    assert_passed(repo.run(husky))
    assert repo.git("status", "--porcelain") == ""
    assert hooks_finding(repo)["ok"]
    assert_gated(repo)
    assert repo.read(".git/own.log").split() == ["pre-commit", "pre-commit", "commit-msg"]

    repo.git("worktree", "add", repo.path.with_name("linked"))
    assert_gated(Clone(repo.path.with_name("linked"), repo.keys))
    repo.must("install", "--undo")
    assert repo.run("git", "config", "core.hooksPath").text == ".husky/_\n"


def test_husky_installed_after_the_gate_is_expected_or_else_noticed(hooked, program):
    husky = program("husky")
    assert_passed(hooked.run(husky))
    assert "Run: rfcgate install" in hooked.must("status")

    hooked.git("config", "--unset", "core.hooksPath")  # as in a new clone
    hooked.must("install")
    assert_passed(hooked.run(husky))
    assert "rfcgate install" not in hooked.must("status")
    assert_gated(hooked)


def test_lefthooks_hooks_go_on_running_and_doctor_sees_it_replace_the_gate(repo, program):
    env = {"LEFTHOOK_BIN": (lefthook := program("lefthook"))}
    repo.write("lefthook.yml", "commit-msg: {commands: {own: {run: echo ran >> .git/own.log}}}\n")
    repo.commit("Use lefthook")
    assert_passed(repo.run(lefthook, "install"))
    repo.must("install")
    assert_gated(repo, env)
    assert repo.read(".git/own.log") == "ran\n"

    assert_passed(repo.run(lefthook, "install"))
    assert hooks_finding(repo)["mend"] == "rfcgate install"
    assert "at commit-msg. Run: rfcgate install" in repo.must("status")
    assert_gated(repo, env)  # by the hooks that are left
    repo.must("install")
    assert_gated(repo, env)


def test_a_hooks_folder_that_other_repositories_share_is_left_alone(repo, tmp_path, monkeypatch):
    repo.script(tmp_path / "shared/post-commit", "echo ran >> .git/own.log")
    settings = f"[include]\npath = ~/.gitconfig\n[core]\nhooksPath = {tmp_path}/shared\n"
    repo.write(tmp_path / "global", settings)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    repo.must("install")
    assert_gated(repo)
    assert repo.read(".git/own.log") == "ran\n"
    assert [file.name for file in (tmp_path / "shared").iterdir()] == ["post-commit"]


def test_it_judges_commits_made_in_codexs_sandbox(hooked, tmp_path, program):
    codex = program("codex")
    hooked.git("worktree", "add", "-b", "wakebus/builder", tmp_path / "builder")
    seat = Clone(tmp_path / "builder", hooked.keys)
    shared = ("objects", "refs/heads/wakebus", "logs/refs/heads/wakebus", "worktrees/builder")
    seat.write(
        tmp_path / "codex/config.toml",
        "[sandbox_workspace_write]\n"
        "exclude_slash_tmp = true\nexclude_tmpdir_env_var = true\n"
        f"writable_roots = {[str(hooked.path / '.git' / name) for name in shared]}\n",
    )

    def sandboxed(*command):
        mode = ("-c", "sandbox_mode=workspace-write")
        return seat.run(
            codex, "sandbox", *mode, *command, env={"CODEX_HOME": str(tmp_path / "codex")}
        )

    assert_refused(sandboxed("touch", hooked.path / ".git/written"), "touch:")
    seat.edit("README.md")
    seat.edit()
    assert_refused(sandboxed("git", "commit", "-m", "Change", CORE), "cites no RFC")
    assert_passed(sandboxed("git", "commit", "-m", CITED, CORE), "Approved by RFC 1")
    assert seat.git("status", "--porcelain") == "M README.md"


def test_a_branch_from_before_the_gate_still_takes_commits(hooked):
    hooked.git("switch", "--detach", "before-gate")
    hooked.edit("README.md")
    assert_passed(hooked.hooked_commit("Unrelated"))


def test_pre_commit_builds_the_published_hooks_and_runs_them(repo, tmp_path, monkeypatch):
    provider = Clone(tmp_path / "provider", repo.keys)
    for name in ("wakebus", "listener", "supervisor", "rfcgate", "hooks"):
        shutil.copytree(
            PROJECT / name, provider.path / name, ignore=shutil.ignore_patterns("*.pyc")
        )
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, provider.path)
    provider.git("init")
    hooks = [{"id": "rfcgate"}, {"id": "rfcgate-early"}]
    source = {"repo": provider.path.as_uri(), "rev": provider.commit("Publish"), "hooks": hooks}
    repo.write(CONFIG, yaml.safe_dump({"repos": [source]}))
    repo.commit("Use the gate")
    # pip builds and installs the package itself, but borrows its dependencies, to stay offline.
    borrowed = {"PYTHONPATH": sysconfig.get_path("purelib"), "PRE_COMMIT_HOME": tmp_path / "cache"}
    offline = {"PIP_NO_INDEX": 1, "PIP_NO_DEPS": 1, "PIP_NO_BUILD_ISOLATION": 0, "PIP_COMPILE": 0}
    for name, value in {**borrowed, **offline, "PIP_IGNORE_INSTALLED": 1}.items():
        monkeypatch.setenv(name, str(value))
    assert_passed(repo.run("pre-commit", "install", "-t", "commit-msg", "-t", "prepare-commit-msg"))

    assert_gated(repo)
    assert list(tmp_path.glob("cache/*/py_env*/lib/*/site-packages/rfcgate/api.py"))
    assert (
        "cites no RFC" in repo.run("git", "revert", "-e", "HEAD", env={"GIT_EDITOR": "true"}).text
    )
    assert_passed(repo.run("git", "revert", "--abort"))
    assert repo.git("status", "--porcelain", CORE) == ""


def test_this_repository_once_armed_refuses_a_change_to_the_listener(tmp_path, keys):
    # The files and not the history, which a source archive or a CI checkout may lack.
    project = Clone(tmp_path, keys)
    for name in ("listener", "rfcs"):
        shutil.copytree(PROJECT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.pyc"))
    policy = yaml.safe_load(project.read("rfcs/policy.yaml"))
    policy["roles"] = {role: [] for role in policy["roles"]}
    project.write("rfcs/policy.yaml", yaml.safe_dump(policy))
    project.git("init")
    project.commit("Start")
    project.must("install")
    project.arm()
    assert_passed(project.hooked_commit("Arm the RFC gate"))
    assert "broken" not in {rfc["state"] for rfc in project.json("status")["rfcs"]}

    paths = ("listener/__init__.py", "wakebus/sql/new.sql", "rfcgate/new.py")
    paths += ("wakebus/db/doorbell.py", "hooks/wakebus-listener.service", "pyproject.toml")
    for path in paths:
        project.edit(path)
    assert_refused(project.hooked_commit("Change"), *paths)
