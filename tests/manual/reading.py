"""Finds what the manual tells a user to type."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

# Blocks in these languages are files or output. test_docs.py checks the examples of the config.
_NOT_TYPED = {"yaml", "json", "toml", "ini", "text", "mermaid", "markdown", "diff"}
_BLOCK = re.compile(r"^( *```+)(\w*)[^\n]*\n(.*?)^\1$", re.DOTALL | re.MULTILINE)


class Step(NamedTuple):
    language: str  # sh, sql or python
    text: str
    output: str = ""  # what the page shows below it


def blocks(page, language):
    return [text for found, text in _blocks(page) if found == language]


def _blocks(page):
    for _, language, text in _BLOCK.findall(page.read_text()):
        yield language, textwrap.dedent(text)


def steps(page):
    """Each shell command, SQL statement and whole script, in the page's order."""
    for language, text in _blocks(page):
        if language in _NOT_TYPED:
            continue
        text = text.replace("\\\n", " ") if language != "python" else text
        if language == "sql" and not re.search(r"\bBEGIN\b", text):
            yield from (Step("sql", it) for it in re.split(r"(?<=;)\n+", text) if it)
        elif language in ("sql", "python"):
            yield Step(language, text)
        elif text.startswith("#!"):
            yield Step("sh", text)
        elif text.startswith("$ "):
            for part in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, _, output = part.partition("\n")
                yield Step("sh", command, output)
        else:
            yield from (Step("sh", line) for line in text.splitlines() if re.match(r"[^#]", line))


def inline_code(page):
    prose = _BLOCK.sub("", page.read_text())
    return [" ".join(span.split()).replace("\\|", "|") for span in re.findall("`([^`]+)`", prose)]
