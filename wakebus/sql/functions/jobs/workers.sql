-- Workers: their leases, and the batches that they claim and settle.
--
-- Claiming moves jobs into the worker's row, and completing them overwrites it. Both lock that row,
-- as does a rescue, which deletes it. So a job is completed or rescued, never both.
--
-- Each batch has a turn number. A worker names the last turn that it has seen, so a call whose
-- answer was lost can be repeated, and a job whose notification was lost is found.

CREATE FUNCTION worker_locks() RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 1464000020';

-- Returns the new worker's secret.
CREATE FUNCTION start_worker(
    p_credential text, p_queue text, p_lease interval, p_attempts integer, p_backoff interval,
    p_code text DEFAULT NULL
) RETURNS text LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    v_secret text := new_secret();
BEGIN
    PERFORM identify(p_credential), check_queue(p_queue);
    IF (p_lease BETWEEN '1 second' AND '24 hours') IS NOT TRUE THEN
        PERFORM refuse('The lease must be from 1s to 24h. It is renewed while a job runs.');
    ELSIF (p_attempts BETWEEN 1 AND 1000) IS NOT TRUE THEN
        PERFORM refuse('A job can have from 1 to 1000 attempts.');
    ELSIF (p_backoff BETWEEN '0' AND '1 hour') IS NOT TRUE THEN
        PERFORM refuse('The backoff must be from 0s to 1h.');
    END IF;
    PERFORM check_connection_room('This worker');
    INSERT INTO worker (secret, queue, max_attempts, backoff, lease, expires_at, code)
    VALUES (v_secret, p_queue, p_attempts, p_backoff, p_lease, clock_timestamp() + p_lease,
            left(p_code, 64));
    PERFORM attach_worker(p_credential, v_secret);
    RETURN v_secret;
END $$;

-- Makes this connection the worker's. False if its jobs have been rescued.
CREATE FUNCTION attach_worker(p_credential text, p_secret text) RETURNS boolean
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    w worker;
BEGIN
    IF NOT renew_worker(p_credential, p_secret) THEN
        RETURN false;
    END IF;
    SELECT * INTO w FROM worker WHERE secret = p_secret;
    PERFORM pg_advisory_lock_shared(worker_locks(), w.id);
    -- Here and not in the client, whose statements other sessions can read in pg_stat_activity.
    EXECUTE format('LISTEN %I; LISTEN %I', w.secret, queue_channel(w.queue));
    RETURN true;
END $$;

-- False if its jobs have been rescued. Until then, even a lease that has run out can be renewed.
CREATE FUNCTION renew_worker(p_credential text, p_secret text) RETURNS boolean
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    UPDATE worker SET expires_at = clock_timestamp() + lease, missed = false WHERE secret = p_secret;
    RETURN FOUND;
END $$;

-- The wait after a failed attempt doubles, up to an hour, and is then cut by up to half at random.
CREATE FUNCTION retry_delay(p_backoff interval, p_attempt integer) RETURNS interval
LANGUAGE sql AS $$
    SELECT least(p_backoff * 2 ^ least(p_attempt - 1, 24), '1 hour') * (1 - random() / 2)
$$;

-- Returns to the queue all but the first p_tried jobs of the batch, as if never claimed, and those
-- that p_errors names by id, as failures. The rest are complete.
CREATE FUNCTION put_back(w worker, p_tried integer, p_errors jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO job (id, queue, body, attempts, error, run_at, failed_at)
    SELECT id, w.queue, body, attempt - (error IS NULL)::integer, left(error, 4000),
        CASE WHEN error IS NULL THEN 'epoch'
             WHEN attempt < w.max_attempts THEN now() + retry_delay(w.backoff, attempt) END,
        CASE WHEN error IS NOT NULL THEN now() END
    FROM unnest(w.ids, w.attempts, w.bodies) WITH ORDINALITY AS held (id, attempt, body, place),
        LATERAL (SELECT p_errors ->> id::text AS error) AS outcome
    WHERE place > p_tried OR error IS NOT NULL;
    IF FOUND THEN
        PERFORM pg_notify(queue_channel(w.queue), '');
    END IF;
END $$;

-- Takes back the jobs of the queue's other workers, if they are dead or frozen.
CREATE FUNCTION rescue_jobs(me worker) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    w worker;
BEGIN
    FOR w IN
        SELECT * FROM worker WHERE queue = me.queue AND id <> me.id
            AND (expires_at <= now() OR NOT missed AND NOT is_held(worker_locks(), id))
        FOR UPDATE SKIP LOCKED
    LOOP
        IF NOT w.missed AND NOT is_held(worker_locks(), w.id) THEN
            -- It may have lost only its connection, as all do when Postgres restarts.
            UPDATE worker SET missed = true, expires_at = now() + '2 seconds' WHERE id = w.id;
        ELSIF w.expires_at <= now() THEN
            DELETE FROM worker WHERE id = w.id;
            -- Any job of a batch may have killed the worker. So none is failed for it, and each is
            -- marked with -infinity to be tried alone.
            INSERT INTO job (id, queue, body, attempts, error, failed_at, run_at)
            SELECT id, w.queue, body, attempt, 'Its worker died or stopped answering.', now(),
                CASE WHEN attempt < w.max_attempts OR cardinality(w.ids) > 1
                     THEN timestamptz '-infinity' END
            FROM unnest(w.ids, w.attempts, w.bodies) AS held (id, attempt, body);
            PERFORM pg_notify(queue_channel(w.queue), '');
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION batch_json(w worker) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_array(w.turn, w.ids, w.attempts, w.bodies)
$$;

-- A transaction stays open until its answer is sent. A worker that froze while a long answer was on
-- its way would keep its row locked against a rescue, so a large batch is read here, with no lock.
CREATE FUNCTION read_batch(p_credential text, p_secret text) RETURNS SETOF json
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT batch_json(w) FROM worker w WHERE secret = p_secret;
END $$;

-- Settles turn p_turn (see put_back), renews the lease and claims up to p_batch jobs. If there are
-- none, the worker is idle, and pause says in how many seconds a retry or a rescue is due.
-- A large batch comes as an empty array: see read_batch.
-- With a p_batch of 0, the worker leaves. Returns no row if its jobs have been rescued.
CREATE FUNCTION claim_jobs(
    p_credential text, p_secret text, p_turn bigint, p_tried integer, p_errors jsonb, p_batch integer
) RETURNS TABLE (batch json, pause double precision)
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    w worker;
BEGIN
    PERFORM identify(p_credential);
    IF (p_batch BETWEEN 0 AND 10000) IS NOT TRUE THEN
        PERFORM refuse('A batch holds from 1 to 10000 jobs.');
    END IF;
    SELECT * INTO w FROM worker WHERE secret = p_secret FOR UPDATE;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    IF w.turn = p_turn THEN
        IF p_tried < cardinality(w.ids) OR p_errors <> '{}' THEN
            PERFORM put_back(w, p_tried, p_errors);
        END IF;
        w.ids := NULL;
    END IF;

    IF p_batch = 0 THEN
        PERFORM put_back(w, 0, '{}') WHERE w.ids IS NOT NULL;
        DELETE FROM worker WHERE id = w.id;
        PERFORM pg_notify(queue_channel(w.queue), '');  -- others may be waiting for it to finish
        RETURN NEXT;
        RETURN;
    END IF;

    IF w.ids IS NULL THEN
        PERFORM rescue_jobs(w);
        IF EXISTS (SELECT FROM job WHERE queue = w.queue AND run_at = '-infinity') THEN
            p_batch := 1;
        END IF;
        WITH due AS (
            SELECT ctid, octet_length(body) AS size FROM job
            WHERE queue = w.queue AND run_at <= now()
            ORDER BY run_at, id LIMIT p_batch FOR UPDATE SKIP LOCKED
        ), taken AS (
            DELETE FROM job WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM (
                    SELECT ctid, sum(size) OVER (ROWS UNBOUNDED PRECEDING) AS total FROM due) sized
                WHERE total <= 16 << 20))
            RETURNING id, attempts, body
        )
        SELECT array_agg(id), array_agg(attempts + 1), array_agg(body)
        INTO w.ids, w.attempts, w.bodies FROM (SELECT * FROM taken ORDER BY id) in_order;
        w.turn := w.turn + (w.ids IS NOT NULL)::integer;
    END IF;
    UPDATE worker SET expires_at = clock_timestamp() + lease, missed = false, idle = w.ids IS NULL,
        turn = w.turn, ids = w.ids, attempts = w.attempts, bodies = w.bodies
    WHERE id = w.id;

    IF w.ids IS NOT NULL THEN
        batch := CASE WHEN pg_column_size(w.bodies) < 2000 THEN batch_json(w) ELSE '[]' END;
    ELSE
        -- What is due already is locked by another claim, which may yet roll back.
        SELECT extract(epoch FROM greatest(min(due) - clock_timestamp(), '50 ms')) INTO pause FROM (
            (SELECT greatest(run_at, now()) FROM job WHERE queue = w.queue AND run_at IS NOT NULL
             ORDER BY run_at LIMIT 1)
            UNION ALL
            SELECT expires_at FROM worker WHERE queue = w.queue AND id <> w.id AND ids IS NOT NULL
        ) AS deadlines (due) HAVING count(*) > 0;
    END IF;
    RETURN NEXT;
END $$;
