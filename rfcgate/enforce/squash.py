"""The commit message that GitHub's squash button would offer for a pull request."""

from typing import Literal, get_args

import msgspec

from rfcgate.documents.message import SIGNATURE_LABEL, parse_claims
from rfcgate.errors import BadInput
from rfcgate.rules.verdict import Problem, Verdict

_KEEP_MESSAGES = (
    "Or keep commit messages in squashes: gh api -X PATCH 'repos/{owner}/{repo}' "
    "-f squash_merge_commit_title=COMMIT_OR_PR_TITLE -f squash_merge_commit_message=COMMIT_MESSAGES"
)
_STATE_SETTING = (
    "Or, if squashes keep the commit messages, say so: "
    "gh variable set RFCGATE_SQUASH_MESSAGE --body COMMIT_MESSAGES"
)

Title = Literal["PR_TITLE", "COMMIT_OR_PR_TITLE"]
Message = Literal["PR_BODY", "COMMIT_MESSAGES", "BLANK"]


class _Text(msgspec.Struct):
    title: str
    body: str | None = None


class PullRequest(msgspec.Struct, rename="camel"):
    """These fields of `Repository`, as GitHub's GraphQL API returns them. None if unreadable."""

    pull_request: _Text
    squash_merge_allowed: bool | None = None
    squash_merge_commit_title: Title | None = None
    squash_merge_commit_message: Message | None = None

    def squash_messages(self, messages: list[str]) -> list[str]:
        """The message under each setting that the repository may have."""
        if self.squash_merge_allowed is False:
            return []
        titles = (
            [self.squash_merge_commit_title] if self.squash_merge_commit_title else get_args(Title)
        )
        kinds = (
            [self.squash_merge_commit_message]
            if self.squash_merge_commit_message
            else get_args(Message)
        )
        # GitHub pairs COMMIT_OR_PR_TITLE only with COMMIT_MESSAGES.
        pairs = [(t, k) for t in titles for k in kinds if t == "PR_TITLE" or k == "COMMIT_MESSAGES"]
        return [self._message(*pair, messages) for pair in pairs or [(titles[0], kinds[0])]]

    def _message(self, title_from: str, kind: str, messages: list[str]) -> str:
        title = self.pull_request.title
        if len(messages) == 1 and title_from == "COMMIT_OR_PR_TITLE":
            title = messages[0].partition("\n")[0]
        elif len(messages) == 1:
            # GitHub does not promise to repeat a lone commit's subject under another title.
            messages = [messages[0].partition("\n")[2]]
        bodies = {
            "PR_BODY": [self.pull_request.body or ""],
            "COMMIT_MESSAGES": messages,
            "BLANK": [],
        }
        return "\n\n".join([title, *bodies[kind]])

    def loses_authority(self, squashed: Verdict, messages: list[str]) -> Problem:
        claims = [parse_claims(message) for message in messages]
        rfcs = dict.fromkeys(str(number) for claim in claims for number in claim.rfcs)
        lines = [f"RFC: {', '.join(rfcs)}"] if rfcs else []
        lines += [f"Hotfix: {claim.hotfix}" for claim in claims if claim.hotfix and not claim.doubt]
        setting = self.squash_merge_commit_message
        place = "title"
        if setting == "PR_BODY":
            place = "description"
            lines += [f"{SIGNATURE_LABEL}: {line}" for claim in claims for line in claim.signatures]
        how = f"this repository's setting ({setting})" if setting else "the title alone"
        unread = "" if setting else "The squash settings could not be read, so all are tried. "
        causes = " ".join(problem.text for problem in squashed.problems)
        return Problem(
            f"{unread}Squashed with {how}, the change to {', '.join(squashed.protected[:3])} "
            f"would land without authority. {causes}",
            [
                *(f"Start a line of the pull request's {place} with: {line}" for line in lines),
                _KEEP_MESSAGES if setting else _STATE_SETTING,
            ],
        )


def parse_pull_request(where: str, data: bytes, stated: Message | None) -> PullRequest:
    """`stated` is the squash message that an admin says is set, for when GitHub will not say."""
    try:
        request = msgspec.json.decode(data, type=PullRequest)
    except msgspec.DecodeError as error:
        raise BadInput(f"{where}: {error}") from None
    request.squash_merge_commit_message = request.squash_merge_commit_message or stated
    return request
