"""RFCs that wait for a signature, as items of the list of what needs a person."""

import shlex
import time
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from wakebus.client.needs import Need, one_line
lazy from rfcgate import api

# Reading a repository runs git several times, and a page refreshes more often than this.
FRESH_SECONDS = 10


def gated_repositories(config_path: Path, listed: Iterable[Path]) -> list[Path]:
    """The one that holds wakebus.yaml, if it has a gate, and those of `supervisor.repos`."""
    own = [folder for folder in config_path.parents if (folder / "rfcs/policy.yaml").exists()]
    return list(dict.fromkeys([*own[:1], *listed]))


def unsigned_rfcs(repositories: Iterable[Path]) -> list[Need]:
    period = int(time.monotonic() // FRESH_SECONDS)
    return [need for repository in repositories for need in _unsigned_in(repository, period)]


@lru_cache(64)
def _unsigned_in(repository: Path, period: int) -> list[Need]:
    try:
        waiting = [rfc for rfc in api.list_rfcs(repository) if rfc.waiting]
    except api.GateError:
        return []  # `cw doctor` and the debt check report a repository that cannot be read.
    there = f"cd {shlex.quote(str(repository))} && "
    needs = []
    for rfc in waiting:
        roles = ", ".join(rfc.missing)
        text = one_line(f"RFC {rfc.number} in {repository.name} waits for {roles}: {rfc.title}")
        action = f"{there}rfcgate approve {rfc.number}" + " --push" * bool(rfc.branch)
        needs.append(Need("signature", text, action, id=rfc.number))
    return needs
