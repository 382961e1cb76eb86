-- Putting jobs on queues, and looking after them. The workers' side is in workers.sql.

CREATE FUNCTION check_queue(p_queue text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF p_queue IS NULL OR octet_length(p_queue) > 100
        OR p_queue !~ '^[A-Za-z0-9_.][A-Za-z0-9_.:/-]*$'
    THEN
        PERFORM refuse('%s cannot name a queue. Use up to 100 letters, digits and _ . : / -',
                       to_json(left(coalesce(p_queue, ''), 80))::text);
    END IF;
END $$;

-- Anyone can ring or hear this channel, so a ring says only that the queue is worth a look.
CREATE FUNCTION queue_channel(p_queue text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT 'wakebus_jobs_' || hashtext(p_queue)
$$;

-- What a job counts for under the send limit. 50 bytes stand for its row, so that short ones count.
CREATE FUNCTION job_size(p_body text) RETURNS integer LANGUAGE sql IMMUTABLE AS $$
    SELECT octet_length(p_body) + 50
$$;

CREATE FUNCTION enqueue_all(p_credential text, p_queue text, p_bodies text[]) RETURNS bigint[]
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
    v_ids bigint[];
    who identity := identify(p_credential);
BEGIN
    PERFORM note_activity(who), check_queue(p_queue);
    IF NOT who.human THEN
        PERFORM count_sending(who, sum(job_size(body))) FROM unnest(p_bodies) AS body;
    END IF;
    PERFORM check_body(body) FROM unnest(p_bodies) AS body;
    WITH added AS (
        INSERT INTO job (queue, body, run_at)
        SELECT p_queue, body, v_now FROM unnest(p_bodies) AS body RETURNING id
    )
    SELECT coalesce(array_agg(id), '{}') INTO v_ids FROM added;
    PERFORM pg_notify(queue_channel(p_queue), '');
    RETURN v_ids;
END $$;

-- With p_alone the caller promises that this statement is its whole transaction. The job can then
-- go straight into an idle worker's row and onto its private channel, which saves the claim.
CREATE FUNCTION enqueue(p_credential text, p_queue text, p_body text, p_alone boolean DEFAULT false)
RETURNS bigint LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    v_id bigint;
    notified text;
    who identity;
BEGIN
    IF p_alone THEN
        who := identify(p_credential);
        PERFORM note_activity(who), check_body(p_body);
        UPDATE worker SET idle = false, turn = turn + 1, attempts = '{1}', bodies = ARRAY[p_body],
            ids = ARRAY[nextval('job_id_seq')]
        WHERE id = (
            SELECT id FROM worker
            WHERE queue = p_queue AND idle AND expires_at > now() AND is_held(worker_locks(), id)
                AND NOT EXISTS (SELECT FROM job WHERE queue = p_queue AND run_at <= now())
            LIMIT 1 FOR UPDATE SKIP LOCKED)
        -- A payload holds under 8,000 bytes. For a longer body, an empty ring makes it look.
        RETURNING ids[1], pg_notify(secret, CASE WHEN octet_length(p_body) < 7900
            THEN concat_ws(' ', secret, turn, ids[1], p_body) END)
        INTO v_id, notified;
        IF FOUND AND NOT who.human THEN
            PERFORM count_sending(who, job_size(p_body));
        END IF;
    END IF;
    RETURN coalesce(v_id, (enqueue_all(p_credential, p_queue, ARRAY[p_body]))[1]);
END $$;

-- A running job has no row of its own, so this is the one way to see them all.
CREATE FUNCTION jobs_on(p_queue text)
RETURNS TABLE (id bigint, state text, attempts integer, body text, error text, failed_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT j.id, CASE WHEN j.run_at IS NULL THEN 'failed' WHEN j.run_at > now() THEN 'retrying'
                      ELSE 'ready' END,
           j.attempts, j.body, j.error, j.failed_at
    FROM job j WHERE j.queue = p_queue
    UNION ALL
    SELECT held.id, 'running', held.attempts, held.body, NULL, NULL
    FROM worker w, unnest(w.ids, w.attempts, w.bodies) AS held (id, attempts, body)
    WHERE w.queue = p_queue
$$;

CREATE FUNCTION list_jobs(
    p_credential text, p_queue text, p_state text, p_ids bigint[], p_limit integer
) RETURNS TABLE (id bigint, state text, attempts integer, body text, error text, failed_at timestamptz)
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential), check_queue(p_queue);
    IF p_state NOT IN ('ready', 'running', 'retrying', 'failed') THEN
        PERFORM refuse('A job is ready, running, retrying or failed.');
    ELSIF (p_limit BETWEEN 1 AND 1000) IS NOT TRUE THEN
        PERFORM refuse('A list holds from 1 to 1000 jobs.');
    END IF;
    RETURN QUERY
        SELECT j.id, j.state, j.attempts, CASE WHEN p_limit = 1 THEN j.body ELSE left(j.body, 10000) END,
               j.error, j.failed_at
        FROM (
            SELECT * FROM jobs_on(p_queue) a
            WHERE (p_state IS NULL OR a.state = p_state) AND (p_ids IS NULL OR a.id = ANY (p_ids))
            ORDER BY a.id LIMIT p_limit) j;
END $$;

CREATE FUNCTION list_queues(p_credential text) RETURNS TABLE (
    name text, ready bigint, running bigint, retrying bigint, failed bigint, workers bigint
) LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY
        SELECT queue, coalesce(j.ready, 0), coalesce(w.running, 0),
               coalesce(j.retrying, 0), coalesce(j.failed, 0), coalesce(w.workers, 0)
        FROM (SELECT queue, count(*) FILTER (WHERE run_at <= now()) AS ready,
                     count(*) FILTER (WHERE run_at > now()) AS retrying,
                     count(*) FILTER (WHERE run_at IS NULL) AS failed
              FROM job GROUP BY queue) j
        FULL JOIN (SELECT queue, sum(cardinality(ids)) AS running, count(*) FILTER (
                       WHERE expires_at > now() AND is_held(worker_locks(), id)) AS workers
                   FROM worker GROUP BY queue) w USING (queue)
        WHERE NOT starts_with(queue, '.') AND (j.queue IS NOT NULL OR w.running > 0 OR w.workers > 0)
        ORDER BY queue;
END $$;

-- Gives failed jobs a fresh set of attempts: those named, or all of them. Returns how many.
CREATE FUNCTION retry_jobs(p_credential text, p_queue text, p_ids bigint[]) RETURNS bigint
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    retried bigint[];
BEGIN
    PERFORM identify(p_credential), check_queue(p_queue);
    WITH changed AS (
        UPDATE job SET run_at = now(), attempts = 0, failed_at = NULL
        WHERE queue = p_queue AND run_at IS NULL AND (p_ids IS NULL OR id = ANY (p_ids)) RETURNING id
    )
    SELECT coalesce(array_agg(id), '{}') INTO retried FROM changed;
    PERFORM refuse('There is no failed job %s on %2$s. See: cw jobs list %2$s', id::text, p_queue)
    FROM unnest(p_ids) AS id WHERE id <> ALL (retried);
    PERFORM pg_notify(queue_channel(p_queue), '');
    RETURN cardinality(retried);
END $$;

-- Drops the named jobs, or all failed ones. Returns how many.
CREATE FUNCTION drop_jobs(p_credential text, p_queue text, p_ids bigint[]) RETURNS bigint
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    dropped bigint[];
BEGIN
    PERFORM identify_operator(p_credential), check_queue(p_queue);
    WITH gone AS (
        DELETE FROM job WHERE queue = p_queue AND coalesce(id = ANY (p_ids), run_at IS NULL)
        RETURNING id
    )
    SELECT coalesce(array_agg(id), '{}') INTO dropped FROM gone;
    PERFORM refuse('Job %s is running, or is not on %2$s. See: cw jobs list %2$s', id::text, p_queue)
    FROM unnest(p_ids) AS id WHERE id <> ALL (dropped);
    RETURN cardinality(dropped);
END $$;

-- Drops every job, and takes the running ones from their workers. Returns how many.
CREATE FUNCTION drop_queue(p_credential text, p_queue text) RETURNS bigint
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    running bigint;
    waiting bigint;
BEGIN
    PERFORM identify_operator(p_credential), check_queue(p_queue);
    -- Workers first: a claim locks its worker, then jobs.
    WITH gone AS (DELETE FROM worker WHERE queue = p_queue RETURNING ids)
    SELECT coalesce(sum(cardinality(ids)), 0) INTO running FROM gone;
    DELETE FROM job WHERE queue = p_queue;
    GET DIAGNOSTICS waiting = ROW_COUNT;
    PERFORM pg_notify(queue_channel(p_queue), '');
    RETURN running + waiting;
END $$;
