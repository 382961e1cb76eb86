import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from wakebus.base.redaction import redact
from wakebus.supervisor.github_issues.markdown import fence, title

AWKWARD = ["`", "```", "~~~", "\n", "\r", "\r\n", " ", "    ", "@octocat", "<!--", "-->", "\x1b[2J"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3)).map("".join))
def test_fenced_text_is_one_code_block_and_nothing_else(text):
    fenced = fence(text)
    kinds = [token.type for token in MarkdownIt().parse(f"{fenced}\n\nafter")]
    assert kinds == ["fence", "paragraph_open", "inline", "paragraph_close"]
    assert "<!--" not in fenced
    assert "\x1b" not in fenced


@pytest.mark.parametrize(
    "text",
    [
        "cannot reach postgresql://bus:hunter2@db.internal/bus",
        "cannot reach postgres://hunter2.internal/bus?sslmode=require",
        "fetching https://x-access-token:hunter2@example.invalid/a.git",
        "host=db password=hunter2 user=bus",
        r"host=db password = 'a \' hunter2' user=bus",
        "Authorization: token hunter2",
        "sent ghp_hunter2aaaaaaaaaaaaaaaaaaaa",
        "the token cws_12_hunter2aaaaaaaaaaaaaa is stale",
        "sent github_pat_11A_hunter2aaaaaaaaaaaaaa",
        "violates a constraint\nDETAIL:  Failing row contains (1, dear team,\nhunter2).",
        'invalid input syntax for type integer: "dear team,\nhunter2"',
        "the key was correct-hunter2-staple",
    ],
)
def test_secrets_and_quoted_rows_are_removed(text):
    clean = redact(text, {"ANTHROPIC_API_KEY": "correct-hunter2-staple"})
    assert "hunter2" not in clean
    assert clean[:4] == text[:4]


def test_ordinary_errors_are_left_alone():
    text = 'relation "wakebus.seat" does not exist; set CW_GITHUB_TOKEN to a valid token'
    assert redact(text, {"EMPTY_TOKEN": "", "MAX_TOKENS": "1"}) == text


def test_titles_are_one_short_line_without_mentions():
    line = title("ask @octocat\n" + "x" * 1000)
    assert line.startswith("ask (at)octocat x")
    assert len(line) <= 256
