"""Stands in for `zulu run` with a licence. Its turn answers each request in the inbox.

It has the options, the MCP file and the result of the real one, and uses `cw` for its tools.
"""

import json
import subprocess
import sys
import uuid
from argparse import ArgumentParser
from pathlib import Path

parser = ArgumentParser()
parser.add_argument("command", choices=["run"])
parser.add_argument("--query", required=True)
parser.add_argument("--display", choices=["task-json"], required=True)
parser.add_argument("--append-system-prompt")
parser.add_argument("--conversation", default=str(uuid.uuid4()))
given = parser.parse_args()
result = {"conversationId": given.conversation, "status": "ok", "content": "That is all."}

cw = json.loads(Path(".comate/mcp.local.json").read_text())["mcpServers"]["wakebus"]["command"]
for mail in json.loads(subprocess.check_output([cw, "inbox", "--json"])):
    if Path("quota-used-up").exists():
        result |= {"status": "exception", "content": "The quota is used up."}
    elif mail["kind"] == "request":
        reply = [cw, "reply", str(mail["id"]), f"{mail['body']} in {given.conversation}"]
        subprocess.check_output(reply)
print(json.dumps(result, indent=2))
sys.exit(0 if result["status"] == "ok" else 5)
