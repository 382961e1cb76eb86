-- What the sweep looks for. It reads the tables itself, and states its own rules: a predicate that
-- it shared with the listener's functions would share their bug.

-- A listener beats every 45 s, so a longer gap was a sleep, a freeze or an outage.
CREATE FUNCTION note_awakening() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.awake_since := NEW.heartbeat_at;
    RETURN NEW;
END $$;

CREATE TRIGGER awakening BEFORE UPDATE OF heartbeat_at ON host FOR EACH ROW
    WHEN (NEW.run <> OLD.run OR NEW.heartbeat_at - OLD.heartbeat_at > interval '55 seconds')
    EXECUTE FUNCTION note_awakening();

CREATE FUNCTION watched_hosts() RETURNS TABLE (
    name text, run bigint, pid integer, code jsonb, sleeps boolean, down boolean,
    connected boolean, stopped boolean, away boolean, heartbeat_ago interval,
    awake_for interval, last_unclean_run bigint, last_unclean_pid integer,
    supervisor_ago interval, inspection jsonb
) LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT h.name, h.run, r.pid, r.code, h.sleeps, h.down,
        r.ended_at IS NULL AND is_held(listener_locks(), h.run::integer), r.clean,
        h.sleeps AND NOT is_listening(h), time_since(h.heartbeat_at),
        h.heartbeat_at - h.awake_since, unclean.id, unclean.pid,
        CASE WHEN s.resident THEN time_since(greatest(s.heartbeat_at, h.awake_since)) END,
        s.inspection
    FROM host h JOIN listener_run r ON r.id = h.run
    LEFT JOIN supervisor s ON s.host = h.name
    LEFT JOIN LATERAL (
        SELECT id, pid FROM listener_run WHERE host = h.name AND id < h.run AND NOT clean
        ORDER BY id DESC LIMIT 1) AS unclean ON true
    ORDER BY h.name
$$;

-- NULL when the trigger is in place.
CREATE FUNCTION trigger_trouble() RETURNS text LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT CASE WHEN count(*) = 0 THEN 'missing'
                WHEN bool_and(tgenabled NOT IN ('O', 'A')) THEN 'disabled' END
    FROM pg_trigger WHERE tgrelid = 'agent_org_handoff'::regclass AND tgname = 'agent_org_bus'
$$;

-- The queue is shared by all databases of the server, so its holder may be in another one.
CREATE FUNCTION notify_backlog()
RETURNS TABLE (used double precision, pid integer, application text, is_stalled boolean)
LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT used, holder.* FROM pg_notification_queue_usage() AS used LEFT JOIN (
        SELECT pid, application_name, wait_event IS NOT DISTINCT FROM 'ClientWrite' AS is_stalled
        FROM pg_stat_activity
        WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
            AND (wait_event = 'ClientWrite' OR xact_start IS NOT NULL)
        ORDER BY is_stalled DESC, xact_start, backend_start LIMIT 1) AS holder ON true
$$;

-- A seat's trouble, fit for an issue. A failure that a session reported may quote mail.
CREATE FUNCTION publishable_trouble(s seat) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN s.hidden OR s.trouble IS NULL OR failure IS NULL THEN s.trouble
                ELSE 'its session failed, and `cw status` says how' END
    FROM session WHERE seat = s.name AND ended_at IS NOT NULL ORDER BY id DESC LIMIT 1
$$;

-- Seats that are in trouble, one row for each kind and host, with the first few as examples.
CREATE FUNCTION troubled_seats(p_stale interval, p_unread interval, p_inactive interval)
RETURNS TABLE (kind text, host text, count bigint, seats text[], notes text[])
LANGUAGE sql SET search_path FROM CURRENT SET jit = off AS $$
    WITH watched AS MATERIALIZED (
        -- On a host that sleeps, time is known to have passed only up to its last heartbeat.
        SELECT s.name, s.host, s.human, s AS seat, live AS session, h.heartbeat_at, h.awake_since,
            CASE WHEN h.sleeps THEN h.heartbeat_at ELSE now() END AS now,
            is_parked(s) AND live.last_read IS NULL AS parked,
            CASE WHEN NOT s.human AND s.wakes >= s.limit_counts[cardinality(s.limit_counts)]
                THEN wake_limit(s) END AS at_limit
        FROM seat s JOIN host h ON h.name = s.host
        LEFT JOIN session live ON live.seat = s.name AND live.ended_at IS NULL
        WHERE NOT (s.hidden OR s.retired OR s.paused OR h.down)
    ), unread AS (
        SELECT recipient, min(id) AS id, min(greatest(created_at, read_at)) AS since
        FROM agent_org_handoff WHERE unread AND NOT quiet AND kind <> 'report' GROUP BY recipient
    ), owed AS (
        SELECT recipient, min(id) AS id FROM agent_org_handoff
        WHERE is_open AND NOT unread AND NOT held GROUP BY recipient
    ), found (kind, host, seat, note) AS (
        SELECT 'parked', host, name, publishable_trouble(seat) FROM watched WHERE parked
        UNION ALL
        -- Not from `watched`, since a mistyped host has no row.
        SELECT 'undeclared', s.host, s.name, 'it cannot be woken until that host lists it'
        FROM seat s LEFT JOIN host h ON h.name = s.host
        WHERE s.host IS NOT NULL AND h.down IS NOT TRUE
            AND NOT (s.wakeable OR s.human OR s.hidden OR s.retired OR s.paused)
        UNION ALL
        SELECT 'limit', host, name, (at_limit).reason FROM watched
        WHERE (at_limit).cause = 'last limit'
        UNION ALL
        -- Measured against the host's heartbeat, since the listener records its sessions' too.
        SELECT 'stale', host, name, 'pid ' || coalesce((session).pid::text, 'unknown') FROM watched
        WHERE (session).id IS NOT NULL
            AND greatest((session).heartbeat_at, awake_since) < heartbeat_at - p_stale
        UNION ALL
        SELECT 'unread', host, name, 'cw show ' || u.id FROM watched JOIN unread u ON recipient = name
        WHERE NOT human AND (seat).wakeable AND NOT parked
            AND (at_limit).cause IS DISTINCT FROM 'last limit'
            AND greatest(u.since, awake_since, (session).started_at) < now - p_unread
        UNION ALL
        SELECT 'inactive', host, name, 'cw show ' || o.id FROM watched JOIN owed o ON recipient = name
        WHERE NOT human AND (session).id IS NOT NULL
            AND greatest((session).active_at, awake_since) < now - p_inactive AND NOT is_waiting(name)
    )
    SELECT kind, host, count(*), (array_agg(seat ORDER BY seat))[:20],
        (array_agg(note ORDER BY seat))[:20]
    FROM found GROUP BY kind, host ORDER BY kind, host
$$;
