"""Works out how to make a refused commit again, so that a suggested command loses nothing."""

import os

from rfcgate.documents.message import without_hotfix
from rfcgate.git.repository import Repository

_SAVED_MESSAGE = "RFCGATE_MSG"
_MAX_INLINE = 200


def commit_arguments(repository: Repository, tree: str, message: str, *, amend: bool) -> list[str]:
    return [*["--amend"] * amend, *_content(repository, tree), *_message(repository, message)]


def _content(repository: Repository, tree: str) -> list[str]:
    """Git does not tell a hook its options, so compare the commit with the index and the files."""
    index = {"GIT_INDEX_FILE": str(repository.git_dir / "index")}
    if repository.attempt("diff-index", "--cached", "--quiet", tree, env=index)[0] == 0:
        return []
    unstaged = set(
        repository.run("diff", "--name-only", "--no-renames", "-z", tree).split("\0")
    ) - {""}
    if not unstaged and "next-index" not in os.environ.get("GIT_INDEX_FILE", ""):
        return ["-a"]
    paths = [
        path
        for path, _ in repository.diff(repository.commit_id("HEAD") or repository.empty_tree, tree)
    ]
    if unstaged.intersection(paths):
        return ["-p"]
    return [f":/{path}" for path in paths]


def _message(repository: Repository, message: str) -> list[str]:
    message = without_hotfix(message)
    paragraphs = [text.strip("\n") for text in message.split("\n\n") if text.strip()] or ["Subject"]
    if len(message) <= _MAX_INLINE and all(text.isprintable() for text in paragraphs):
        return [word for text in paragraphs for word in ("-m", text)]
    file = repository.git_dir / _SAVED_MESSAGE
    file.write_bytes(os.fsencode(f"{message}\n"))
    return ["-F", str(file)]
