"""One repository, read again only when it has changed."""

import os
import shlex
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from rfcgate import api
from wakebus.base.errors import WakebusError
from wakebus.base.redaction import redact
from wakebus.client.checkouts.git import Git, GitFailed, find_checkout
from wakebus.supervisor.checks.gate.debt import record_debt
from wakebus.supervisor.checks.gate.decisions import tell_authors
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import Problem, Result
from wakebus.supervisor.state import Debt, Sighting
from wakebus.supervisor.text import moment

# Deadlines pass without any change to the repository.
READ_AGAIN_SECONDS = 600


class Unreadable(WakebusError):
    pass


class Watch:
    def __init__(self, context: Context, repo: Path) -> None:
        self._context, self._repo, self._git = context, repo, Git(repo)
        self._host = context.location.host
        self._lock = threading.Lock()  # Its own check and the exchange both look.
        self._period = -1
        self._seen: object = None
        self._debt_at: dict[str, list[api.Debt]] = {}  # by tip
        self._rfcs: list[api.RfcStatus] = []
        self._gaps: list[Problem] = []
        self._has_told_authors = False

    def look(self) -> Result:
        try:
            seen = self.sight()
        except Unreadable as error:
            return Result("unknown", str(error))
        return Result.of(*record_debt(self._context.store, self._host, seen), *seen.problems)

    def sight(self) -> Sighting:
        with self._lock:
            self._refresh()
            found = [debt for copy in self._debt_at.values() for debt in copy]
            return Sighting(
                repo=str(self._repo),
                owed=[_owed(self._host, self._repo, debt) for debt in found if debt.deadline],
                settled={debt.commit: debt.change for debt in found if debt.state == "settled"},
                retros=[it for rfc in self._rfcs if rfc.state == "approved" for it in rfc.retro],
                problems=self._gaps,
            )

    def _refresh(self) -> None:
        period = int(time.monotonic() // READ_AGAIN_SECONDS)
        if period != self._period:
            self._period, self._seen, self._debt_at = period, None, {}
        try:
            if (now := self._fingerprint()) != self._seen:
                self._read()
                self._seen, self._has_told_authors = now, False
        except (api.GateError, GitFailed, OSError) as error:
            raise Unreadable(str(error)) from error
        if not self._has_told_authors:
            # A hotfix must page while the database is down. The authors are told at a later look.
            with suppress(WakebusError):
                tell_authors(self._context, self._repo, self._rfcs)
                self._has_told_authors = True

    def _fingerprint(self) -> object:
        refs = self._git.run("for-each-ref", "--format=%(objectname) %(refname) %(HEAD)")
        checkout = find_checkout(self._repo)
        head = (checkout.git_folder / "HEAD").read_bytes() if checkout else None
        files = sorted((checkout.top if checkout else self._repo).glob("rfcs/**/*"))
        if checkout:
            files += [checkout.shared_folder / "config", *checkout.shared_folder.glob("hooks*/*")]
        return refs, head, [(path, os.lstat(path).st_ctime_ns) for path in files]

    def _read(self) -> None:
        head = list(filter(None, self._git.commits("HEAD")))
        tips = self._newest([*api.default_branches(self._repo).values()] or head)
        # A checkout that is listed by name may be deployed from whatever it has checked out.
        is_listed = self._repo in self._context.settings.repos
        known = self._debt_at
        self._debt_at = {
            tip: known[tip] if tip in known else api.list_debt(self._repo, tip)
            for tip in self._newest(tips + head * is_listed)
        }
        self._rfcs = api.list_rfcs(self._repo)
        patterns = sorted({it for tip in tips for it in api.unmatched_patterns(self._repo, tip)})
        gaps = [_protects_nothing(self._repo, patterns)] if patterns else []
        # Not by doctor's trial run: an agent can edit the hooks, and we are outside its sandbox.
        if find_checkout(self._repo) and (displaced := api.displaced_hooks(self._repo)):
            gaps.append(_hooks_displaced(self._host, self._repo, displaced))
        self._gaps = gaps

    def _newest(self, tips: Sequence[str]) -> list[str]:
        """Without those that another contains: a copy that is only behind says nothing new."""
        return self._git.run("merge-base", "--independent", *tips).split() if tips else []


@cache
def watch_of(context: Context, repo: Path) -> Watch:
    return Watch(context, repo)


def _owed(host: str, repo: Path, debt: api.Debt) -> Debt:
    assert debt.deadline
    detail = (
        f"{debt.commit} {debt.subject}",
        f"By {debt.who} at {moment(debt.when)}",
        f"Seen in {repo} on {host}",
        f"Why: {debt.why}",
        f"Files: {', '.join(debt.files[:20])}",
    )
    return Debt(
        repo=str(repo),
        commit=debt.commit,
        reason=redact(debt.why),
        state=debt.state,
        deadline=debt.deadline,
        fix=debt.mend or "",
        outage=None,
        change=debt.change,
        is_hotfix=debt.kind == "hotfix",
        detail=redact("\n".join(detail)),
        when=debt.when,
        host=host,
    )


def _protects_nothing(repo: Path, patterns: Sequence[str]) -> Problem:
    return Problem(
        f"patterns:{repo}",
        f"A protected pattern in {repo.name} matches no file: {', '.join(patterns)}",
        "It protects nothing. The files that it was meant for may have been moved.",
        f"Change rfcs/policy.yaml by RFC. See: cd {shlex.quote(str(repo))} && rfcgate doctor",
    )


def _hooks_displaced(host: str, repo: Path, displaced: str) -> Problem:
    return Problem(
        f"hooks:{host}:{repo}",
        f"In {repo.name} on {host}, {displaced}",
        "Commits there may go unjudged until they land. Another tool's installer can cause this.",
        f"On {host}, run: cd {shlex.quote(str(repo))} && rfcgate install",
    )
