import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, Queries, QueueManager

from benchmarks.peers.protocol import ROLE, URL, make_handler, orders


async def main():
    queries = Queries(AsyncpgDriver(await asyncpg.connect(URL)))
    if ROLE == "send":
        await queries.install()
        for bodies in orders():
            count = len(bodies)
            await queries.enqueue(["bench"] * count, list(map(str.encode, bodies)), [0] * count)
        return

    manager = QueueManager(queries)
    handle = make_handler()

    @manager.entrypoint("bench")
    async def bench(job):
        handle(job)

    await manager.run(**({"batch_size": 1000} if ROLE == "drain" else {}))


uvloop.run(main())
