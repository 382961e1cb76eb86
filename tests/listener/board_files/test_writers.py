"""Telling whether a file is still being written, by a lease on Linux and by lsof elsewhere."""

import sys

import pytest

from tests.harness.programs import require_program
from tests.harness.team import eventually
from wakebus.listener.board_files.writers import Writers


@pytest.mark.parametrize("platform", sorted({sys.platform, "darwin"}))
def test_a_writer_counts_until_it_closes_the_file_and_a_reader_never(
    tmp_path, monkeypatch, platform
):
    if platform == "darwin":
        require_program("lsof")
    monkeypatch.setattr(sys, "platform", platform)
    writers = Writers(tmp_path)
    (tmp_path / "build").mkdir()
    result, finished = tmp_path / "build" / "result", tmp_path / "finished"
    finished.write_text("done")
    with result.open("w") as output, result.open() as reader, finished.open() as other:
        assert writers.has_any(reader.fileno())
        assert not writers.has_any(other.fileno())
        output.close()
        eventually(lambda: not writers.has_any(reader.fileno()))
        with result.open("w"):
            eventually(lambda: writers.has_any(reader.fileno()))
