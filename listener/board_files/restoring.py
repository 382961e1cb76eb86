"""Keeps the board's folder from undoing a restore."""

from datetime import UTC

from wakebus.base.errors import Refused, Unreachable
from wakebus.db.calls import call
from wakebus.db.connection import Connection
from wakebus.listener.board_files.folder import BoardFolder, is_scratch


def reset_after_restore(connection: Connection, folder: BoardFolder, host: str) -> bool:
    """Sets aside each file that differs from its key. False if there is no restore to act on.

    It is recorded as done only at the end, so it is safe to interrupt.
    """
    if not (rows := call(connection, "unapplied_restore", [host])):
        return False
    aside = f".before-restore-{rows[0][0].astimezone(UTC):%Y%m%d-%H%M%S.%f}"
    for name in list(folder.names()):
        if _differs(connection, folder, name):
            try:
                folder.set_aside(name, aside)
            except OSError as error:
                # Mirroring must not start, or this file would be taken for a save.
                raise Unreachable(
                    f"{folder.path / name} cannot be set aside after the restore: {error.strerror}."
                ) from None
    notice = None
    if (folder.path / aside).exists():
        notice = (
            f"The board was restored from a backup. The files on {host} that differed from it are "
            f"now in {folder.path / aside}. To use one after all, move it back."
        )
    call(connection, "record_mirror_reset", [host, notice])
    return True


def _differs(connection: Connection, folder: BoardFolder, name: str) -> bool:
    try:
        file = folder.read(name)
        if file is None:
            return False
        arguments = [name, file.text, not is_scratch(name)]
        return bool(call(connection, "differs_from_key", arguments)[0][0])
    except OSError, Refused:
        return False  # the mirror refuses such a file too, so it can undo nothing
