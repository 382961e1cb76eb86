"""Pieces that several engines need in order to be wired to the bus."""

import fcntl
import json
from argparse import ArgumentParser
from pathlib import Path

from wakebus.base.errors import Refused

SERVER = "wakebus"
# The seat's identity travels in the environment, so seats that share a folder can share this.
MCP_ENTRY = {"command": "cw", "args": ["mcp"]}


def add_mcp_server(path: Path) -> None:
    """For an engine that takes its MCP servers only from a file. The file's own entries stay."""
    path.parent.mkdir(exist_ok=True)
    with path.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        try:
            settings = json.loads(file.read() or "{}")
            servers = settings.setdefault("mcpServers", {})
            if SERVER in servers:
                return
            servers[SERVER] = MCP_ENTRY
        except (ValueError, AttributeError, TypeError) as error:
            raise Refused(f"{path.absolute()} is not a JSON file of MCP servers: {error}") from None
        file.truncate(0)
        file.write(json.dumps(settings, indent=2, ensure_ascii=False) + "\n")


def options() -> ArgumentParser:
    """For picking out of a seat's `args` the ones that a person's session takes in another way."""
    return ArgumentParser(prog="the seat's args", add_help=False, allow_abbrev=False)
