"""The program of a canary's seat. It stands where an agent would, and costs no tokens.

Its request is one of `answer NONCE`, `ignore SECONDS` and `die`.
"""

import os
import signal
import time

from wakebus.client.bus import Bus


def main() -> None:
    with Bus.connect() as bus:
        for mail in bus.inbox():
            match mail.body.split():
                case ["answer", nonce]:
                    bus.reply(mail.id, nonce)
                case ["ignore", seconds]:
                    # It stays, since an exit would bring the reminder on by another path.
                    time.sleep(float(seconds))
                case ["die"]:
                    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
