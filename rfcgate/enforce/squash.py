"""The commit message that GitHub's squash button would offer for a pull request."""

from typing import Literal

import msgspec

from rfcgate.documents.message import parse_claims
from rfcgate.errors import BadInput
from rfcgate.rules.verdict import Problem, Verdict


class _Text(msgspec.Struct):
    title: str
    body: str


class PullRequest(msgspec.Struct, rename="camel"):
    """These fields of `Repository`, as GitHub's GraphQL API returns them."""

    squash_merge_allowed: bool
    squash_merge_commit_title: Literal["PR_TITLE", "COMMIT_OR_PR_TITLE"]
    squash_merge_commit_message: Literal["PR_BODY", "COMMIT_MESSAGES", "BLANK"]
    pull_request: _Text

    def squash_message(self, messages: list[str]) -> str:
        title = self.pull_request.title
        if len(messages) == 1 and self.squash_merge_commit_title == "COMMIT_OR_PR_TITLE":
            title = messages[0].partition("\n")[0]
        elif len(messages) == 1:
            # GitHub does not promise to repeat a lone commit's subject under another title.
            messages = [messages[0].partition("\n")[2]]
        bodies = {"PR_BODY": [self.pull_request.body], "COMMIT_MESSAGES": messages, "BLANK": []}
        return "\n\n".join([title, *bodies[self.squash_merge_commit_message]])

    def loses_authority(self, squashed: Verdict, messages: list[str]) -> Problem:
        claims = parse_claims("\n".join(messages))
        lines = [f"RFC: {', '.join(map(str, claims.rfcs))}"] if claims.rfcs else []
        lines += [f"Hotfix: {claims.hotfix}"] if claims.hotfix else []
        place = "description" if self.squash_merge_commit_message == "PR_BODY" else "title"
        causes = " ".join(problem.text for problem in squashed.problems)
        return Problem(
            f"Squashed with this repository's setting ({self.squash_merge_commit_message}), the "
            f"change to {', '.join(squashed.protected[:3])} would land without authority. {causes}",
            [
                *(f"Start a line of the pull request's {place} with: {line}" for line in lines),
                "Or keep commit messages in squashes: gh api -X PATCH 'repos/{owner}/{repo}' "
                "-f squash_merge_commit_title=COMMIT_OR_PR_TITLE "
                "-f squash_merge_commit_message=COMMIT_MESSAGES",
            ],
        )


def parse_pull_request(where: str, data: bytes) -> PullRequest:
    try:
        return msgspec.json.decode(data, type=PullRequest)
    except msgspec.DecodeError as error:
        raise BadInput(f"{where}: {error}") from None
