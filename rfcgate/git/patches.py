"""A digest of what a commit changes, which a rebase or a cherry-pick leaves the same."""

import hashlib
import re
from collections.abc import Sequence

from rfcgate.git.repository import Repository

# Not `git patch-id`, which ignores whitespace. One line of context ties an edit to its place, and
# survives any merge that git can make without a conflict.
_PATCH = (
    *("-r", "--patch", "--unified=1", "--text", "--no-renames", "--no-ext-diff", "--no-textconv"),
    *("--diff-algorithm=myers", "--no-indent-heuristic", "--ignore-submodules=none"),
)
_POSITIONS = re.compile(rb"^(index|@@) .*", re.M)
_PATHS_PER_COMMAND = 500


def patch_digest(
    repository: Repository, parents: Sequence[str], tree: str, paths: Sequence[str]
) -> str:
    hashed = hashlib.sha256()
    if len(parents) > 1:  # Merges are not copied, so name this one exactly.
        hashed.update(f"{sorted(parents)} {repository.object_id(tree + '^{tree}')}".encode())
    else:
        old = parents[0] if parents else repository.empty_tree
        names = [f":(literal){path.rstrip('/')}" for path in sorted(paths)]
        for start in range(0, len(names), _PATHS_PER_COMMAND):
            some = names[start : start + _PATHS_PER_COMMAND]
            patch = repository.run_bytes("diff-tree", *_PATCH, old, tree, "--", *some)
            hashed.update(_POSITIONS.sub(rb"\1", patch))
    return f"sha256:{hashed.hexdigest()}"
