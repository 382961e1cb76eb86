import logging

import procrastinate

from benchmarks.peers.protocol import ROLE, URL, make_handler, orders

logging.disable(logging.WARNING)  # about an app in the main module, which does no harm here
connector = procrastinate.SyncPsycopgConnector if ROLE == "send" else procrastinate.PsycopgConnector
app = procrastinate.App(connector=connector(conninfo=URL))


@app.task(name="bench")
async def bench(body):
    handle(body)


if ROLE == "send":
    with app.open():
        app.schema_manager.apply_schema()
        for bodies in orders():
            bench.batch_defer(*({"body": body} for body in bodies))
else:
    handle = make_handler()
    app.run_worker(concurrency=24 if ROLE == "drain" else 1)
