"""A session that hands its token to the test, and exits when and how the test says."""

import json
import os
import socket
import sys

with socket.socket(socket.AF_UNIX) as test:
    test.connect(sys.argv[1])
    hello = {"pid": os.getpid(), "env": dict(os.environ), "wake": sys.stdin.read()}
    test.sendall(json.dumps(hello).encode() + b"\n")
    print("the puppet's last words", flush=True)
    sys.exit(int(test.recv(16) or 0))
