import pytest

from rfcgate.git.history import Node, landings, mainline_first


@pytest.mark.parametrize(
    ("subject", "catching_up"),
    [
        ("Merge branch 'main' of example.com:team/app", True),
        ("Merge branch 'master' into work", True),
        ("Merge remote-tracking branch 'origin/main'", True),
        ("Merge branch 'trunk' of example.com:team/app into trunk", True),
        ("Merge remote-tracking branch 'origin/release/1' into release/1", True),
        ("Merge branch 'work'", False),
        ("Merge branch 'fix/main' into trunk", False),
        ("Merge branch 'main' into 'main'", False),
        ("Merge pull request #5 from fork/main", False),
    ],
)
def test_the_shared_branch_is_the_mainline_when_it_was_merged_in(subject, catching_up):
    assert mainline_first(["ours", "theirs"], subject)[0] == ("theirs" if catching_up else "ours")


def test_side_commits_land_just_before_their_merge_and_only_once():
    parents = {"a": [], "b": "a", "x": "a", "y": "xb", "m": "by", "z": "y", "n": "mz"}
    graph = {commit: Node(list(theirs), 0, 0) for commit, theirs in parents.items()}
    assert ["".join(landing) for landing in landings(graph, "n")] == ["a", "b", "xym", "zn"]
