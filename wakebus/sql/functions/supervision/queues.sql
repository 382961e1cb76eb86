-- The sweep's rules for job queues.

-- `trouble` is failed, no worker or unclaimed. Canaries' queues begin with a dot.
CREATE FUNCTION troubled_queues(p_late interval, p_no_worker interval)
RETURNS TABLE (trouble text, queue text) LANGUAGE sql /* caller: supervisor */ AS $$
    WITH RECURSIVE stored (queue) AS (
        -- One look-up for each queue, however many jobs it has.
        SELECT min(queue) FROM job
        UNION ALL
        SELECT (SELECT min(queue) FROM job WHERE queue > stored.queue) FROM stored WHERE queue IS NOT NULL
    ), alive AS MATERIALIZED (
        SELECT queue, idle FROM worker WHERE expires_at > now() AND id IN (SELECT held_locks(worker_locks()))
    )
    SELECT trouble, q.queue
    FROM (SELECT queue FROM stored UNION SELECT queue FROM worker) AS q,
    LATERAL (SELECT min(run_at) AS due FROM job WHERE queue = q.queue) AS oldest,
    LATERAL (VALUES
        ('failed', EXISTS (SELECT FROM job WHERE queue = q.queue AND run_at IS NULL)),
        ('unclaimed', due < now() - p_late AND q.queue IN (SELECT queue FROM alive WHERE idle)),
        ('no worker', q.queue NOT IN (SELECT queue FROM alive) AND (due < now() - p_no_worker OR EXISTS (
            SELECT FROM worker WHERE queue = q.queue AND ids IS NOT NULL
                AND expires_at - lease < now() - p_no_worker)))
    ) AS rules (trouble, is_found)
    WHERE is_found AND q.queue NOT LIKE '.%' ORDER BY trouble, q.queue
$$;
