"""The hook, `verify` and `audit` agree, over generated histories of a small team."""

import tempfile
import time
from collections import Counter
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from rfcgate.enforce.check import check_proposal, staged_proposal
from rfcgate.enforce.verify import verify_push
from rfcgate.git.repository import Repository
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger_cache import cached_ledger
from tests.rfcgate.clone import CORE, DAY, HOUR, NO_HOOKS, POLICY, dated, day

START = 30 * DAY
branches = st.sampled_from(["one", "two"])
work = st.one_of(
    st.tuples(
        st.just("edit"),
        st.sampled_from([CORE, CORE, "listener/engines.py", "db/new.sql", "README.md"]),
        st.sampled_from(["RFC: 1", "RFC: 2", "RFC: 2", "RFC: 1, 2", "Hotfix: outage", "Nothing"]),
    ),
    st.tuples(st.just("close"), st.sampled_from([1, 2])),
    st.tuples(st.just("protect_more"), st.booleans()),
    st.tuples(st.just("retro"), st.booleans()),
    st.tuples(st.just("catch_up"), st.sampled_from(["--no-edit", "-mSync", "-sours"])),
)
steps = st.tuples(
    branches,
    st.sampled_from([0, 0, HOUR, 2 * DAY]),
    work,
    st.sampled_from([None, "--ff", "--ff", "--no-ff"]),
)


class Team:
    """Two branches and main, on a clock that starts a month ago. RFC 2 expires on the way."""

    def __init__(self, repo, seen):
        self.repo, self.seen, self.ago = repo, seen, START
        repo.approved("--scope", "/listener/", "--expires", day(START - 3 * DAY))
        repo.commit("Approve RFC 2", self.ago)
        repo.git("branch", "one")
        repo.git("branch", "two")

    def ask(self, question):
        with Repository(self.repo.path) as repository:
            return question(Gate(repository, time.time() - self.ago))

    def verify(self, base, head):
        return self.ask(lambda g: verify_push(g, *map(g.repository.require_commit, (base, head))))

    def unauthorised_on_main(self):
        """As an audit finds them today, long after."""
        return {d["commit"] for d in self.repo.json("log", "main") if d["kind"] == "unauthorised"}

    def commit(self, message):
        self.repo.git("add", "--all")
        hook = self.ask(lambda gate: check_proposal(gate, staged_proposal(gate, message)))
        commit = self.repo.commit(message, self.ago)
        landing = self.verify(f"{commit}~", commit)
        if not message.startswith(("Merge", "Sync")):
            assert landing.ok == (hook.outcome != "refused")
        elif hook.outcome == "refused":
            assert not landing.ok
        assert landing.verdicts[-1].uncovered == hook.uncovered
        self.seen[hook.outcome] += 1

    def edit(self, path, claim):
        self.repo.edit(path)
        self.commit(f"Edit\n\n{claim}")

    def close(self, number):
        self.repo.must("close", number)
        self.commit("Close")

    def protect_more(self, approved):
        self.repo.replace(POLICY, "protect:\n", "protect:\n- /README.md\n")
        self.commit(f"RFC: {self.repo.approved('--policy') if approved else 1}")

    def retro(self, approved):
        owed = [debt["commit"] for debt in self.repo.json("log") if debt["state"] != "settled"]
        (self.repo.approved if approved else self.repo.draft)("--retro", (owed or ["HEAD"])[-1])
        self.commit("Retro")

    def catch_up(self, option):
        merging = ("git", *NO_HOOKS, "merge", "--no-ff", "--no-commit", option, "main")
        self.repo.run(*merging)
        if (self.repo.path / ".git/MERGE_HEAD").exists():
            self.repo.git("checkout", "--ours", "--", ".")
            self.commit(self.repo.read(".git/MERGE_MSG"))

    def land(self, branch, how):
        accepted = self.verify("main", branch).ok
        self.seen["accepted" if accepted else "turned away"] += 1
        if not accepted:
            # Its author starts again, or nothing more of this branch could ever land.
            self.repo.git("reset", "--hard", "main")
            return
        self.repo.git("switch", "main")
        if self.repo.run(
            "git", *NO_HOOKS, "merge", how, "--no-edit", branch, env=dated(self.ago)
        ).status:
            self.repo.git("merge", "--abort")
        assert self.unauthorised_on_main() == set()


def test_verify_refuses_what_the_hook_refuses_and_audit_accepts_what_verify_accepted(originals):
    seen = Counter()

    @settings(
        max_examples=10,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.lists(steps, min_size=6, max_size=12))
    def run(history):
        with tempfile.TemporaryDirectory() as folder:
            team = Team(originals["armed"].copy(Path(folder, "repo")), seen)
            for branch, wait, (action, *arguments), landing in history:
                team.ago -= wait
                team.repo.git("switch", branch)
                getattr(team, action)(*arguments)
                if landing:
                    team.land(branch, landing)
            head = team.repo.head
            cached, replayed = team.ask(lambda g: (cached_ledger(g, head), g.ledger_at(head)))
            assert cached == replayed

    run()
    assert {"refused", "approved", "hotfix", "accepted", "turned away"} <= seen.keys()
