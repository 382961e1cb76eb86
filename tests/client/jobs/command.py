"""A job's command that a test plays: it says what it was given, then exits as it is told."""

import json
import os
import socket
import sys

with socket.socket(socket.AF_UNIX) as test:
    test.connect(sys.argv[1])
    hello = {"pid": os.getpid(), "env": dict(os.environ), "body": sys.stdin.buffer.read().decode()}
    test.sendall(json.dumps(hello).encode() + b"\n")
    sys.exit(int(test.recv(10) or 1))
