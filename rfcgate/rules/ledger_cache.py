"""Ledgers saved under .git/rfcgate, so that the hook need not replay history for each commit.

Only local feedback uses them. `verify`, pre-receive and `audit` never do, and the folder may be
deleted at any time.
"""

import contextlib
import os
import zlib
from pathlib import Path

import msgspec

from rfcgate.git import history
from rfcgate.rules.gate import Gate
from rfcgate.rules.ledger import Ledger

_LAYOUT = 2
_KEPT = 64
_NEARBY = 32


def cached_ledger(gate: Gate, tip: str | None) -> Ledger:
    """The ledger at `tip`, replayed from the nearest saved one on its mainline."""
    repository = gate.repository
    if tip is None or repository.shallow:
        return gate.visible_ledger(tip)
    settings = zlib.crc32(repr((_LAYOUT, sorted(gate.trust_roots))).encode())
    folder = repository.common_dir / "rfcgate" / f"{settings:08x}"
    if ledger := _load(folder / tip):
        return ledger

    ledger, graph = _nearest(gate, folder, tip)
    # Save at 0, 1, 3, 7... commits from the tip, so that a rebase or an old branch finds one near.
    chain = history.mainline(graph, tip)
    keep = {chain[2**power - 1] for power in range(len(chain).bit_length())}
    for landing in gate.replay(ledger, graph, tip):
        if landing in keep:
            _save(folder / landing, ledger)
    _prune(folder)
    return ledger


def _nearest(gate: Gate, folder: Path, tip: str) -> tuple[Ledger, history.Graph]:
    """A saved ledger, and the commits between it and the tip."""
    saved = {file.name for file in folder.glob("*")}
    for limit in (_NEARBY, _NEARBY**2, -1) if saved else (-1,):
        graph = history.read_graph(gate.repository, f"--max-count={limit}", tip)
        chain = history.mainline(graph, tip)
        for distance, commit in enumerate(chain):
            if commit in saved and (ledger := _load(folder / commit)):
                between = {newer: graph[newer] for newer in chain[:distance]}
                if any(len(node.parents) > 1 for node in between.values()):
                    between = history.read_graph(gate.repository, tip, f"^{commit}")
                return ledger, between
    return Ledger(), graph


def _load(file: Path) -> Ledger | None:
    try:
        return msgspec.msgpack.decode(zlib.decompress(file.read_bytes()), type=Ledger)
    except OSError, zlib.error, msgspec.DecodeError:
        return None


def _save(file: Path, ledger: Ledger) -> None:
    with contextlib.suppress(OSError, UnicodeEncodeError):
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(f".{os.getpid()}")
        partial.write_bytes(zlib.compress(msgspec.msgpack.encode(ledger), 1))
        partial.replace(file)


def _prune(folder: Path) -> None:
    with contextlib.suppress(OSError):
        files = list(folder.iterdir())
        if len(files) > 2 * _KEPT:
            for file in sorted(files, key=os.path.getmtime)[:-_KEPT]:
                file.unlink()
