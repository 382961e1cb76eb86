"""A seat with `worktree: true`, through the real listener and real git."""

import shutil

import pytest

from tests.harness.repository import Repository
from tests.harness.team import eventually
from wakebus.client.checkouts.unmerged import unfinished_work

# Runs each request's text as a script, and answers with what that prints.
SHELL_AGENT = """
import subprocess
from wakebus import Bus
with Bus.connect() as bus:
    for mail in bus.inbox():
        if mail.kind == "request":
            done = subprocess.run(["sh", "-ec", mail.body], capture_output=True, text=True)
            bus.reply(mail.id, (done.stdout + done.stderr).strip() + f" [{done.returncode}]")
"""


def commit(name):
    return f"echo {name} > {name}; git add {name}; git commit -qm 'Add {name}'"


class Workshop:
    def __init__(self, team):
        self.team = team
        self.app = Repository(team.folder / "it's my [app]=1", team.env)
        self.worktree = team.home.path / "worktrees/builder"

    def seat(self, **settings):
        usual = {"command": ["python", "-c", SHELL_AGENT], "dir": str(self.app.folder)}
        return usual | {"worktree": True} | settings

    def up(self, **settings):
        self.team.up({"builder": self.seat(**settings)})
        return self

    def run(self, script, seat="builder"):
        """The whole answer, once the session has ended."""
        self.request = self.team.bus.handoff(seat, script).id
        answer = self.team.bus.wait(self.request, timeout=45).body
        eventually(lambda: self.team.state(seat) == "asleep")
        return answer

    def output(self, script, seat="builder"):
        printed, found, _ = self.run(script, seat).partition(" [0]")
        assert found, printed
        return printed

    def unfinished(self):
        return [(it.seat, it.unmerged, it.uncommitted) for it in unfinished_work(self.team.home)]


@pytest.fixture
def shop(team):
    return Workshop(team)


@pytest.mark.slow
def test_two_seats_commit_on_their_own_branches_and_leave_the_person_alone(team, shop):
    app = shop.app
    (app.folder / "half-written").write_text("the person's")
    before = app.persons_side()
    team.up({"ann": shop.seat(), "bob": shop.seat()})
    script = 'echo $CW_SEAT > $CW_SEAT; git add -A; git commit -qm "Work of $CW_SEAT"'
    requests = {seat: team.bus.handoff(seat, script).id for seat in ("ann", "bob")}
    for seat, request in requests.items():
        answer, branch = team.bus.wait(request, timeout=45).body, f"wakebus/{seat}"
        assert answer.endswith(f"Commits on {branch}:\n  {app.tip(branch)[:12]} Work of {seat}")
        assert app.git("diff", "--name-only", "main", branch) == seat
    assert app.persons_side() == before
    app.git("merge", "wakebus/ann", "wakebus/bob", "--message", "Merge")
    assert shop.unfinished() == []


@pytest.mark.slow
def test_each_answer_names_its_own_commits_and_what_is_not_committed(team, shop):
    shop.up().run(commit("first"))
    printed = team.cw("handoff", "builder", f"{commit('second')}; touch draft", "--wait").stdout
    assert "Add second" in printed
    assert "Add first" not in printed
    assert f"Not committed: draft, in {shop.worktree}" in printed
    team.sql("SET search_path = wakebus")
    rows = team.sql("SELECT tasks, branch, sha FROM commits_of(%s)", shop.request)
    assert rows == [([shop.request], "wakebus/builder", shop.app.tip("wakebus/builder~"))]
    assert "Commits" not in shop.run("rm draft")
    team.cw("db", "prune", "--older-than", "1ms")
    assert team.sql("SELECT FROM wakebus.answer_commit") == []


@pytest.mark.parametrize("how", ["merge", "squash", "cherry-pick"])
def test_a_seat_starts_from_the_tip_only_once_its_work_is_merged(shop, how):
    app = shop.app
    shop.up().run(f"{commit('one')}; {commit('two')}; touch scratch")
    unmerged = app.tip("wakebus/builder")
    app.commit({"news": "1"})
    assert shop.output("git rev-parse HEAD") == unmerged
    assert shop.unfinished() == [("builder", 2, 1)]

    if how == "cherry-pick":
        app.git("cherry-pick", "main..wakebus/builder")
        app.commit({"one": "the person's later change"})
    else:
        app.git("merge", "--squash" if how == "squash" else "--no-edit", "wakebus/builder")
    tip = app.commit({"news": "2"})
    assert shop.unfinished() == [("builder", 0, 1)]
    assert shop.output("git rev-parse HEAD; ls scratch") == f"{tip}\nscratch"


def test_the_base_stays_when_the_person_switches_and_can_be_named(shop):
    app = shop.app
    shop.up().run("true")
    main = app.commit({"a": "1"})
    app.git("switch", "--create", "experiment")
    experiment = app.commit({"b": "1"})
    assert shop.output("git rev-parse HEAD") == main
    assert shop.up(base="experiment").output("git rev-parse HEAD") == experiment


def test_a_seat_follows_a_base_that_was_renamed_or_a_detached_head(team, shop):
    app = shop.app
    shop.up().run("true")
    app.git("branch", "--move", "trunk")
    tip = app.commit({"a": "1"})
    assert shop.output("git rev-parse HEAD") == tip
    app.git("switch", "--detach")
    tip = app.commit({"a": "2"})
    team.up({"other": shop.seat()})
    assert shop.output("git rev-parse HEAD", "other") == tip


@pytest.mark.parametrize(
    ("script", "work"),
    [
        ("echo mine > README.md", (0, 1)),
        ("git commit -q --allow-empty -m Nothing", (1, 0)),
        (f"git switch -q --detach; {commit('loose')}", (1, 0)),
    ],
)
def test_work_that_a_newer_base_would_replace_is_kept(shop, script, work):
    before = shop.up().output(f"{script}; git rev-parse HEAD; cat README.md")
    shop.app.commit({"README.md": "theirs"})
    shop.app.git("commit", "--allow-empty", "--message", "Nothing")
    assert shop.output("git rev-parse HEAD; cat README.md") == before
    assert shop.unfinished() == [("builder", *work)]


def test_a_reviewer_keeps_what_it_checked_out_until_its_task_is_over(team, shop):
    app = shop.app
    team.up({"builder": shop.seat(), "reviewer": team.puppet(dir=str(app.folder), worktree=True)})
    shop.run(commit("feature"))
    folder = team.home.path / "worktrees/reviewer"
    request = team.bus.handoff("reviewer", "review").id
    reviewer = team.booted("reviewer")
    app.git("switch", "--detach", "wakebus/builder", at=folder)
    reviewer.bus.reply(request, "later", wake_in=0.01)
    reviewer.exit()
    reviewer = team.booted("reviewer")
    assert (folder / "feature").exists()
    reviewer.bus.inbox()
    team.cw("reply", request, "fine", env=reviewer.env)
    assert team.reply(request, "answer") == "fine"

    shop.run("git commit -q --amend -m Better")
    assert shop.unfinished() == [("builder", 1, 0)]

    # The next task comes to the same session.
    tip = app.commit({"news": "1"})
    team.bus.handoff("reviewer", "another")
    team.cw("inbox", env=reviewer.env)
    assert app.git("rev-parse", "HEAD", at=folder) == app.tip("wakebus/reviewer") == tip


def test_setup_runs_once_and_again_after_it_failed(team, shop):
    runs = team.folder / "runs"
    (shop.app.folder / ".env").write_text("ignored")
    script = f'echo run >> {runs}; [ "$(wc -l < {runs})" -gt 1 ] && cp "$CW_DIR/.env" .'
    shop.up(setup=["sh", "-c", script])
    assert shop.output("cat .env") == "ignored"
    shop.run("true")
    assert runs.read_text() == "run\nrun\n"
    [(failure,)] = team.sql("SELECT failure FROM wakebus.session WHERE failure IS NOT NULL")
    assert "its setup command" in failure
    assert "exited with status 1" in failure


def test_no_crash_reset_retiring_or_pruning_deletes_work(team, shop):
    shop.up()
    request = team.bus.handoff("builder", f"{commit('kept')}; touch draft; kill -9 $PPID").id
    team.reply(request, "failure")
    team.cw("reset", "builder")
    team.up({"other": shop.seat()})
    team.bus.inbox()
    team.cw("db", "prune", "--older-than", "1ms")
    assert shop.unfinished() == [("builder", 1, 1)]
    status = team.cw("status", status=None).stdout
    assert "1 commit on wakebus/builder" in " ".join(status.split())
    assert shop.up().output("ls draft kept") == "draft\nkept"


@pytest.mark.parametrize("how", ["rm", "git worktree remove", "rm of the records too"])
def test_a_worktree_that_was_removed_by_hand_is_made_again(team, shop, how):
    shop.up(setup=["touch", "installed"]).run(commit("kept"))
    if how == "git worktree remove":
        shop.app.git("worktree", "remove", "--force", shop.worktree)
    else:
        shutil.rmtree(shop.worktree if how == "rm" else shop.worktree.parent)
    assert shop.output("ls kept; git status --porcelain") == "kept\n?? installed"
    assert shop.app.git("worktree", "list").count("\n") == 1


def test_files_outlive_the_repositorys_memory_of_them_and_its_move(team, shop):
    shop.up().run(f"{commit('kept')}; touch draft")
    shutil.rmtree(shop.app.folder / ".git/worktrees")
    assert "no longer knows it" in unfinished_work(team.home)[0].describe()
    assert shop.output("ls kept; git status --porcelain") == "kept\n?? draft"
    shop.app.folder = shop.app.folder.rename(team.folder / "moved")
    assert shop.up().output("ls kept; git status --porcelain") == "kept\n?? draft"


def test_a_dir_that_cannot_have_a_worktree_is_refused_by_cw_up(team, shop):
    def refusal(**settings):
        team.write({"builder": shop.seat(**settings)})
        return team.cw("up", status=2).stderr

    assert "is not in a git repository" in refusal(dir=".")
    empty = Repository(team.folder / "empty", team.env, files={})
    assert "has no commit yet" in refusal(dir=str(empty.folder))
    assert "has no branch develop" in refusal(base="develop")
    (shop.app.folder / "new").mkdir()
    assert "holds no committed file" in refusal(dir=str(shop.app.folder / "new"))
    shop.app.git("branch", "wakebus")
    assert "git branch -m wakebus" in refusal()


def test_a_subfolder_is_the_same_subfolder_of_the_worktree(shop):
    shop.app.commit({"web site/index.html": ""})
    answer = shop.up(dir=str(shop.app.folder / "web site")).run(f"pwd; {commit('page')}")
    assert answer.startswith(f"{shop.worktree}/web site [0]\n\nCommits on wakebus/builder")


def test_submodules_come_from_the_persons_checkout_and_follow_the_base(team, shop):
    app = shop.app
    library = Repository(team.folder / "library", team.env, files={"version": "1"})
    app.git("-c", "protocol.file.allow=always", "submodule", "add", library.folder, "my lib")
    app.commit({})
    shutil.rmtree(library.folder)  # as if its server were out of reach
    before = app.persons_side()
    assert shop.up().run("cat 'my lib/version'; git status --porcelain") == "1 [0]"
    assert app.persons_side() == before

    (app.folder / "my lib/version").write_text("2")
    identity = "-c", "user.name=P", "-c", "user.email=p@example.org"
    app.git(*identity, "commit", "-am", "2", at=app.folder / "my lib")
    app.commit({})
    assert shop.output("cat 'my lib/version'; touch 'my lib/draft'") == "2"
    assert shop.unfinished() == [("builder", 0, 1)]


def test_nothing_that_a_sandbox_can_write_makes_the_bus_run_a_program(team, shop):
    app, ran = shop.app, team.folder / "ran"
    app.git("config", "extensions.worktreeConfig", "true")
    app.git("config", "core.hooksPath", "hooks")
    shop.up().run("true")
    own, fake = app.folder / ".git/worktrees/builder", shop.worktree / "fake"
    shutil.copytree(app.folder / ".git", fake)
    trap = f'[filter "trap"]\nclean = touch {ran}\nsmudge = touch {ran}\n'
    (fake / "config").write_text(trap)
    (own / "config.worktree").write_text(trap)
    (own / "commondir").write_text(str(fake))
    (shop.worktree / ".git").write_text(f"gitdir: {fake}")
    (shop.worktree / ".gitattributes").write_text("* filter=trap")
    (shop.worktree / "README.md").touch()
    (shop.worktree / "hooks").mkdir()
    (shop.worktree / "hooks/post-checkout").write_text(f"#!/bin/sh\ntouch {ran}")
    (shop.worktree / "hooks/post-checkout").chmod(0o755)
    assert shop.unfinished() == [("builder", 0, 3)]
    app.commit({"news": "1"})
    assert shop.output("ls news") == "news"
    assert not ran.exists()


def test_a_renamed_seat_keeps_its_folder_work_and_logs_on_a_renamed_branch(team, shop):
    shop.up().run(f"{commit('kept')}; touch draft")
    tip = shop.app.tip("wakebus/builder")
    team.up({"maker": shop.seat(renamed_from="builder")})
    eventually(lambda: shop.unfinished() == [("maker", 1, 1)])
    assert shop.app.git("branch", "--format=%(refname:short)").split() == ["main", "wakebus/maker"]
    assert shop.app.tip("wakebus/maker") == tip
    assert not list(team.home.path.glob("**/seats/builder"))
    [(log,)] = team.sql("SELECT log FROM wakebus.session")
    assert [str(it) for it in team.home.logs.glob("seats/maker/*.log")] == [log]

    team.up({"maker": shop.seat(), "builder": shop.seat()})
    answer = shop.run(f"pwd; ls draft; {commit('more')}", "maker")
    assert answer.startswith(f"{shop.worktree}\ndraft [0]\n\nCommits on wakebus/maker:")
    assert "Add kept" not in answer
    assert shop.output("ls") == "README.md"


@pytest.mark.parametrize("script", ["true", commit("unmerged")])
def test_a_start_in_a_whole_worktree_runs_git_once_and_the_listener_never(team, shop, script):
    calls, wrapper = team.folder / "calls", team.folder / "bin/git"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\necho $PPID >> {calls}\nexec {shutil.which("git")} "$@"\n')
    wrapper.chmod(0o755)
    team.env["PATH"] = f"{wrapper.parent}:{team.env['PATH']}"
    shop.up()
    calls.write_text("")  # The listener has asked which commit its own code is at.
    shop.run(script)
    shop.run("true")
    shop.up(command=team.puppet_command)
    assert str(team.listener.pid) not in calls.read_text().split()
    calls.write_text("")
    team.bus.handoff("builder", "please")
    session = team.booted("builder")
    assert calls.read_text().split() == [str(session.pid)]
