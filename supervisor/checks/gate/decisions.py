"""Waking the seat that wrote an RFC when it is approved or declined."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from rfcgate import api
from wakebus.client.checkouts.git import Git
from wakebus.supervisor.context import Context
from wakebus.supervisor.results import utc_now


def tell_authors(context: Context, repo: Path, rfcs: Sequence[api.RfcStatus]) -> None:
    """The database remembers whom it has told, so this may be repeated."""
    decided = [rfc for rfc in rfcs if rfc.seat and rfc.state in ("approved", "declined")]
    if not decided:
        return
    git = Git(Path(Git(repo).run("rev-parse", "--show-toplevel")))
    with context.database() as database:
        for rfc in decided:
            # By its text, so that every clone agrees, and a revised RFC is decided anew.
            key = f"{rfc.state} {_text_id(git, rfc)}"
            arguments = rfc.seat, key, _decided_at(git, rfc), _message(repo, rfc)
            database.rows("tell_rfc_author", *arguments)


def _text_id(git: Git, rfc: api.RfcStatus) -> str:
    if rfc.branch:
        return git.run("rev-parse", "--verify", "--end-of-options", f"{rfc.branch}:{rfc.path}")
    return git.run("hash-object", "--no-filters", "--", rfc.path)


def _decided_at(git: Git, rfc: api.RfcStatus) -> datetime:
    """Now, if a decision has not been committed."""
    files = f"rfcs/signatures/{rfc.number:04}.*"
    committed = git.run("log", "-1", "--all", "--format=%ct", "--", files)
    if not committed or git.run("ls-files", "--others", "--", files):
        return utc_now()
    return datetime.fromtimestamp(min(int(committed), utc_now().timestamp()), UTC)


def _message(repo: Path, rfc: api.RfcStatus) -> str:
    what = f"Your RFC {rfc.number} in {repo.name} ({rfc.path})"
    where = f" The decision is on the branch {rfc.branch}." if rfc.branch else ""
    if rfc.state == "declined":
        reasons = "".join(f"\n{role}: {why}" for role, why in rfc.declined.items())
        return f"{what} was declined. Do not make the change.{where}{reasons}"
    return (
        f"{what} was approved.{where} Once your branch has its signatures, commit the change with "
        f"this line in the message: RFC: {rfc.number}"
    )
