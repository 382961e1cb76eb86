-- Processes that run other code than the listeners do.

-- Sessions outlive a listener by design, so a runner counts only p_after the code was replaced.
CREATE FUNCTION runners_on_old_code(p_after interval) RETURNS TABLE (host text, seats text[])
LANGUAGE sql /* caller: supervisor, full scans */ AS $$
    WITH deploys AS MATERIALIZED (
        SELECT h.name, old.started_at AS old_from, next.started_at AS old_until
        FROM host h JOIN listener_run current ON current.id = h.run
        JOIN listener_run old ON old.host = h.name AND old.code ->> 'digest' <> current.code ->> 'digest',
        LATERAL (SELECT started_at FROM listener_run WHERE host = h.name AND id > old.id
                 ORDER BY id LIMIT 1) AS next
        WHERE NOT h.down AND next.started_at < known_time(h) - p_after
    )
    SELECT d.name, array_agg(s.seat ORDER BY s.seat)
    FROM session s JOIN seat ON seat.name = s.seat AND engine IS NOT NULL
    JOIN deploys d ON d.name = s.host AND s.started_at >= old_from AND s.started_at < old_until
    WHERE s.ended_at IS NULL GROUP BY d.name ORDER BY d.name
$$;

CREATE FUNCTION queues_on_old_code() RETURNS SETOF text
LANGUAGE sql /* caller: supervisor, full scans */ AS $$
    SELECT DISTINCT queue FROM worker
    WHERE id IN (SELECT held_locks(worker_locks())) AND queue NOT LIKE '.%' AND NOT EXISTS (
        SELECT FROM host h JOIN listener_run r ON r.id = h.run WHERE r.code ->> 'digest' = worker.code)
    ORDER BY queue
$$;
