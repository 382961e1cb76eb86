"""The warm process: python -m wakebus.engines.warm SOCKET_FOLDER ENGINE...

Its standard input is a socket to the listener, and it ends when that closes.
"""

import gc
import sys
from pathlib import Path

# Collecting during the imports would leave holes in memory, which each fork then fills and copies.
gc.disable()

from wakebus.engines.warm.forking import serve_listener  # noqa: E402

serve_listener(Path(sys.argv[1]), sys.argv[2:])
