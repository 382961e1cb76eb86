"""What git would do unaided: the merges that it would make, and the renames that it would see."""

from rfcgate.git.repository import Repository

_SCRATCH_IDENTITY = {
    f"GIT_{who}_{what}": "rfcgate" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


def former_names(repository: Repository, old: str, new: str | None) -> dict[str, str]:
    """For each file of `new`, or of the index, that git sees as renamed: its name in `old`."""
    options = ("-r", "-z", "--name-status", "--find-renames", "--diff-filter=R", old)
    command = ("diff-tree", *options, new) if new else ("diff-index", "--cached", *options)
    fields = repository.run(*command).split("\0")
    return dict(zip(fields[2::3], fields[1::3], strict=True))


def automatic_merge(repository: Repository, parents: list[str]) -> str:
    """The tree that git makes of these commits with no help, conflict markers included."""
    merged, *others = parents
    for index, other in enumerate(others, start=1):
        options = ("--write-tree", "--allow-unrelated-histories", "--no-messages")
        tree = repository.run("merge-tree", *options, merged, other, ok=(0, 1)).split()[0]
        if index < len(others):
            commit = ("-m", "merge", "-p", merged, "-p", other, tree)
            merged = repository.run("commit-tree", *commit, env=_SCRATCH_IDENTITY)
    return tree
