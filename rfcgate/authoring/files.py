"""Writing the gate's files in the working tree. Nothing here stages or commits."""

import re
import unicodedata
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

Files = Mapping[str, bytes | None]
"""New contents by path. None removes the file."""


def write_files(top: Path, files: Files) -> None:
    for path, data in files.items():
        if data is None:
            (top / path).unlink(missing_ok=True)
        else:
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_bytes(data)


def built_in_template() -> str:
    return resources.files("rfcgate").joinpath("templates/rfc.md").read_text("utf-8")


def slug(title: str) -> str:
    ascii_title = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", ascii_title.lower()))[:60].rstrip("-")
