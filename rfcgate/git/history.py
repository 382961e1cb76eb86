"""Puts a history in the order in which it landed, and reads each commit's own changes.

The mainline is the chain of first parents. Each commit on it is a landing, which brings the
side commits that it merges. A landing's side commits come just before it, parents first.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rfcgate.git.merging import automatic_merge
from rfcgate.git.repository import RAW_DIFF, Change, Repository, parse_change

# The subjects that git writes when the shared branch is merged into a copy of it. GitLab's
# "into 'main'", with the quotes, is a fork's branch landing.
_CATCHING_UP = re.compile(
    r"Merge (?:remote-tracking )?branch '(?:(?:origin|upstream)/)?(?:main|master)'(?! into ')"
    r"|Merge (?:remote-tracking )?branch '(?:[^'/]+/)?([^']+)'(?: of \S+)? into \1$"
)
_LOG = ("log", "--no-walk=unsorted")


class Node(NamedTuple):
    parents: list[str]
    """The mainline parent comes first."""
    authored: int
    committed: int


Graph = dict[str, Node]


class Commit(NamedTuple):
    id: str
    """Empty for a commit that is still to be made."""
    tree: str
    parents: list[str]
    author: str
    dates: tuple[float, float]
    message: str
    changes: list[Change]
    """For a merge, its difference from git's automatic merge."""
    arrived: Sequence[Change] = ()
    """For a merge, its difference from the mainline parent."""


def proposed_commit(
    repository: Repository, tree: str, parents: list[str], message: str, dates: tuple[float, float]
) -> Commit:
    """A commit that has not been made yet."""
    own = repository.diff(parents[0] if parents else repository.empty_tree, tree)
    if len(parents) < 2:
        return Commit("", tree, parents, "", dates, message, own)
    by_hand = repository.diff(automatic_merge(repository, parents), tree)
    return Commit("", tree, parents, "", dates, message, by_hand, own)


def mainline_first(parents: list[str], subject: str) -> list[str]:
    """`git pull` makes the shared branch the second parent, although its commits landed first.

    Trusting the subject is safe: whoever could forge it could as easily swap the parents.
    """
    return parents[::-1] if len(parents) == 2 and _CATCHING_UP.match(subject) else parents


def read_graph(repository: Repository, *revisions: str) -> Graph:
    graph = {}
    layout = "--format=%H %at %ct %P%x09%s"
    for line in repository.stream("log", "-z", layout, *revisions, "--", stdin=()):
        numbers, _, subject = line.partition("\t")
        commit, authored, committed, *parents = numbers.split(" ")
        parents = mainline_first([parent for parent in parents if parent], subject)
        graph[commit] = Node(parents, int(authored or 0), int(committed or 0))
    return graph


def node_of(repository: Repository, commit: str) -> Node:
    [node] = read_graph(repository, "--max-count=1", commit).values()
    return node


def message_of(repository: Repository, commit: str) -> str:
    return repository.run("log", "--max-count=1", "--format=%B", commit, "--")


def mainline(graph: Graph, tip: str) -> list[str]:
    """From the tip backwards, as far as the graph goes."""
    chain = []
    while tip in graph:
        chain.append(tip)
        tip = next(iter(graph[tip].parents), "")
    return chain


def landings(graph: Graph, tip: str) -> list[list[str]]:
    """Oldest first: the commits of each landing, ending with the one on the mainline."""
    seen: set[str] = set()
    return [_parents_first(graph, commit, seen) for commit in reversed(mainline(graph, tip))]


def _parents_first(graph: Graph, tip: str, seen: set[str]) -> list[str]:
    order = []
    stack = [(tip, False)]
    while stack:
        commit, parents_done = stack.pop()
        if parents_done:
            order.append(commit)
        elif commit in graph and commit not in seen:
            seen.add(commit)
            stack.append((commit, True))
            stack.extend((parent, False) for parent in reversed(graph[commit].parents))
    return order


def commits_up_to(repository: Repository, graph: Graph, tip: str) -> Iterator[Commit]:
    ids = [commit for landing in landings(graph, tip) for commit in landing]
    return read_commits(repository, graph, ids)


def read_commits(repository: Repository, graph: Graph, ids: Sequence[str]) -> Iterator[Commit]:
    """Read many commits with a few git processes. `ids` must list parents before children."""
    merges = [id_ for id_ in ids if len(graph[id_].parents) > 1]
    by_hand = _merged_by_hand(repository, graph, merges)
    pairs = [f"{merge} {graph[merge].parents[0]}" for merge in merges]
    arrivals = _records(repository, graph, ("diff-tree", "--always"), pairs)
    log = (*_LOG, "--root", "--diff-merges=off", "--format=%H%x00%an <%ae>%x00%B")
    for id_, (author, message), changes in _records(repository, graph, log, ids, extra=2):
        parents, authored, committed = graph[id_]
        commit = Commit(id_, id_, parents, author, (authored, committed), message, changes)
        if len(parents) > 1:
            commit = commit._replace(changes=by_hand[id_], arrived=next(arrivals)[2])
        yield commit


def _merged_by_hand(
    repository: Repository, graph: Graph, merges: list[str]
) -> dict[str, list[Change]]:
    # Children first: older git forgets the parents of each commit that it has shown, and would
    # then remerge a later commit from the wrong base.
    two_way = [merge for merge in reversed(merges) if len(graph[merge].parents) == 2]
    log = (*_LOG, "--diff-merges=remerge", "--format=%H")
    found = {id_: changes for id_, _, changes in _records(repository, graph, log, two_way)}
    for octopus in set(merges) - found.keys():
        automatic = automatic_merge(repository, graph[octopus].parents)
        found[octopus] = repository.diff(automatic, octopus)
    return found


def _records(
    repository: Repository,
    graph: Graph,
    command: Sequence[str],
    lines: Sequence[str],
    extra: int = 0,
) -> Iterator[tuple[str, list[str], list[Change]]]:
    """For each commit that a command prints: its id, `extra` more fields, and its raw diff."""
    if not lines:
        return
    fields = repository.stream(*command, "--stdin", *RAW_DIFF, stdin=lines)
    record: tuple[str, list[str], list[Change]] | None = None
    for field in fields:
        if field in graph:
            if record:
                yield record
            record = (field, [next(fields) for _ in range(extra)], [])
        elif record and field.startswith((":", "\n:")):
            record[2].append(parse_change(field, next(fields)))
    if record:
        yield record
