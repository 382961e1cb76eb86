"""The floor: an INSERT that notifies, and a claim. It has no lease, no retry and no access rule."""

import select

import psycopg

from benchmarks.peers.protocol import ROLE, URL, make_handler, orders

SCHEMA = """
    CREATE TABLE job (id bigserial PRIMARY KEY, body text);
    CREATE FUNCTION ring() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN NOTIFY bench; RETURN NULL; END $$;
    CREATE TRIGGER ring AFTER INSERT ON job EXECUTE FUNCTION ring()"""
CLAIM = """
    DELETE FROM job WHERE id = ANY (ARRAY(
        SELECT id FROM job ORDER BY id LIMIT %s FOR UPDATE SKIP LOCKED))
    RETURNING id, body"""

with psycopg.connect(URL, autocommit=True) as connection:
    if ROLE == "send":
        connection.execute(SCHEMA)
        for bodies in orders():
            if len(bodies) == 1:
                connection.execute("INSERT INTO job (body) VALUES (%s)", bodies)
            else:
                connection.execute("INSERT INTO job (body) SELECT unnest(%s::text[])", [bodies])
    else:
        handle = make_handler()
        connection.add_notify_handler(lambda note: None)
        connection.execute("LISTEN bench; SET enable_seqscan = off")
        while True:
            jobs = connection.execute(CLAIM, [5000 if ROLE == "drain" else 1]).fetchall()
            for job in jobs:
                handle(job)
            if not jobs:
                select.select([connection], [], [], 1)
