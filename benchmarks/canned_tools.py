"""The least MCP server that has the bus's tools: canned_tools.py TOOLS_AS_JSON

It is run with `python -I -S`, and answers each call at once with the same text.
"""

import json
import os
import sys

# As `cw mcp` does. codex would otherwise wait 2 s at its exit for this process's group to be empty.
if os.getsid(0) != os.getpid():
    os.setpgid(0, os.getpgid(os.getppid()))

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    results = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "wakebus", "version": ""},
        },
        "tools/list": {"tools": json.loads(sys.argv[1])},
        "tools/call": {"content": [{"type": "text", "text": "Canned."}]},
    }
    if request["method"] in results:
        answer = {"result": results[request["method"]]}
    else:
        answer = {"error": {"code": -32601, "message": "No such method."}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
