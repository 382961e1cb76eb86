"""The check that cannot be skipped: judges commits as they would land on a branch now."""

import copy

import msgspec

from rfcgate.documents.message import parse_claims
from rfcgate.enforce.squash import PullRequest
from rfcgate.git import history
from rfcgate.git.history import Commit
from rfcgate.git.merging import automatic_merge
from rfcgate.rules.gate import Gate
from rfcgate.rules.landing import Landing
from rfcgate.rules.ledger import Ledger
from rfcgate.rules.protection import protected_paths
from rfcgate.rules.verdict import Problem, Verdict


class Verification(msgspec.Struct):
    verdicts: list[Verdict] = []
    problems: list[Problem] = []
    """Faults of the landing as a whole."""

    @property
    def ok(self) -> bool:
        return not self.problems and all(v.outcome != "refused" for v in self.verdicts)


def verify_push(gate: Gate, base: str, head: str) -> Verification:
    """For commits that may land by a merge or by a fast-forward."""
    ledger = gate.ledger_at(base)
    known = {override.commit for override in ledger.overrides}
    graph = history.read_graph(gate.repository, head, f"^{base}")
    result = Verification(_land(gate, ledger, graph, head))
    if not (result.ok and graph):
        return result
    if not gate.repository.is_ancestor(base, head):
        result.problems += _merge_problems(gate, ledger, base, head)
    elif graph[history.mainline(graph, head)[-1]].parents[:1] != [base]:
        result.problems += _rewritten_past(gate, ledger, known, base, head)
    return result


def verify_branch(gate: Gate, base: str, head: str, accepted: str | None) -> Verification:
    """For a side branch that was at `accepted`. Its earlier commits are not judged again."""
    ledger = gate.ledger_at(base)
    excluded = [f"^{base}"]
    if accepted:
        on_base = len(ledger.unsettled)
        graph = history.read_graph(gate.repository, accepted, *excluded)
        ledger.clock = 0  # Judge them by their own dates, not by the target's latest.
        for _ in gate.replay(ledger, graph, accepted):
            pass
        # They were accepted, so a later closure or key change must not turn them into debt.
        ledger.unsettled[on_base:] = [o for o in ledger.unsettled[on_base:] if o.reason]
        excluded.append(f"^{accepted}")
    graph = history.read_graph(gate.repository, head, *excluded)
    return Verification(_land(gate, ledger, graph, head))


def verify_pull_request(gate: Gate, base: str, head: str, request: PullRequest) -> Verification:
    """For commits that GitHub will merge, rebase or squash."""
    ledger = gate.ledger_at(base)
    before = copy.deepcopy(ledger)
    graph = history.read_graph(gate.repository, head, f"^{base}")
    result = Verification(_land(gate, ledger, graph, head))
    if result.ok and graph:
        result.problems += _merge_problems(gate, ledger, base, head)
    if result.ok and graph and request.squash_merge_allowed is not False:
        result.problems += _squash_problems(gate, before, request, graph, base, head)
    return result


def verify_history(gate: Gate, head: str | None) -> Verification:
    """For a first push. A whole history arrives, so each commit is judged as of its own date."""
    ledger = gate.ledger_at(head)
    result = Verification()
    for debt in ledger.debts(gate.now):
        if debt.kind == "unauthorised" and debt.mend:
            text = f"{debt.commit[:12]} changed {', '.join(debt.files)} without authority."
            result.problems.append(Problem(f"{text} {debt.why}", [debt.mend]))
    return result


def _land(gate: Gate, ledger: Ledger, graph: history.Graph, head: str) -> list[Verdict]:
    landing = Landing(gate, ledger)
    for commit in history.commits_up_to(gate.repository, graph, head):
        landing.add(commit)
    return landing.finish()


def _squash_problems(
    gate: Gate, ledger: Ledger, request: PullRequest, graph: history.Graph, base: str, head: str
) -> list[Problem]:
    """The commits have passed, so this asks only what `audit` would say of their squash."""
    repository = gate.repository
    commits = list(history.commits_up_to(repository, graph, head))
    hotfixed = any(c.hotfix and not c.doubt for c in (parse_claims(c.message) for c in commits))
    tree = automatic_merge(repository, [base, head])
    for message in request.squash_messages([c.message for c in commits if len(c.parents) < 2]):
        squashed = history.proposed_commit(repository, tree, [base], message, (gate.now, gate.now))
        verdict = gate.enter(copy.deepcopy(ledger), squashed, gate.now)
        # A stray `Hotfix:` line in the title or description must not stand in for a lost citation.
        if verdict.outcome == "refused" or (verdict.outcome == "hotfix" and not hotfixed):
            return [request.loses_authority(verdict, [commit.message for commit in commits])]
    return []


def _merge_problems(gate: Gate, landed: Ledger, base: str, head: str) -> list[Problem]:
    """Protected paths that git's automatic merge of `head` would change through a rename."""
    repository = gate.repository
    tree = automatic_merge(repository, [base, head])
    merge = Commit(
        "", tree, [base, head], "", (gate.now, gate.now), "", [], repository.diff(base, tree)
    )
    paths = protected_paths(repository, landed, merge) if landed.armed else []
    text = "Git would follow a rename and apply this branch's edits to the protected {}."
    mend = f"Run: git rebase {base[:12]}, and cite an RFC that covers it"
    return [Problem(text.format(path), [mend]) for path in paths]


def _rewritten_past(
    gate: Gate, landed: Ledger, known: set[str], base: str, head: str
) -> list[Problem]:
    """A fast-forward to `head` takes `base` off the mainline, so `audit` sees another order."""
    reordered = gate.ledger_at(head)
    blamed = [o for o in reordered.overrides if o.commit not in known and not o.reason]
    forgiven = known - {override.commit for override in reordered.overrides}
    if not blamed and not forgiven and reordered.policy == landed.policy:
        return []
    return [
        Problem(
            f"A merge here has the target's tip, {base[:12]}, as its side branch. In that order, "
            "commits that have already landed would be judged differently.",
            [f"Run: git rebase {base[:12]}"],
        )
    ]
