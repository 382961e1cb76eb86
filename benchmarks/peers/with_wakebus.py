from benchmarks.peers.protocol import ROLE, URL, make_handler, orders
from wakebus import Bus

BEST_BATCH = 5000

if __name__ == "__main__":
    with Bus.connect(URL) as bus:
        if ROLE == "send":
            for bodies in orders():
                bus.enqueue("bench", *bodies)
        else:
            bus.work("bench", make_handler(), batch=BEST_BATCH if ROLE == "drain" else 1)
