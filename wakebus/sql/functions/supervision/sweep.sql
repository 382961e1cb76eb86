-- What the sweep needs to know of the hosts and of Postgres.

-- A listener beats every 45 s, so on a host that sleeps a longer gap was a sleep. No other host is
-- excused for one, or slow heartbeats would hide everything that is stuck on it.
CREATE FUNCTION note_awakening() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.awake_since := NEW.heartbeat_at;
    RETURN NEW;
END $$;

CREATE TRIGGER awakening BEFORE UPDATE OF heartbeat_at ON host FOR EACH ROW
    WHEN (NEW.run <> OLD.run
          OR NEW.sleeps AND NEW.heartbeat_at - OLD.heartbeat_at > interval '55 seconds')
    EXECUTE FUNCTION note_awakening();

CREATE FUNCTION watched_hosts() RETURNS TABLE (
    name text, run bigint, pid integer, code jsonb, sleeps boolean, down boolean,
    connected boolean, stopped boolean, state text, heartbeat_ago interval,
    awake_for interval, last_unclean_run bigint, last_unclean_pid integer,
    supervisor_ago interval, inspection jsonb
) LANGUAGE sql /* caller: supervisor */ AS $$
    SELECT h.name, h.run, r.pid, r.code, h.sleeps, h.down,
        r.ended_at IS NULL AND is_held(listener_locks(), h.run::integer), r.clean,
        host_state(h), time_since(h.heartbeat_at),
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
CREATE FUNCTION trigger_trouble() RETURNS text LANGUAGE sql /* caller: supervisor */ AS $$
    SELECT CASE WHEN count(*) = 0 THEN 'missing'
                WHEN bool_and(tgenabled NOT IN ('O', 'A')) THEN 'disabled' END
    FROM pg_trigger WHERE tgrelid = 'agent_org_handoff'::regclass AND tgname = 'agent_org_bus'
$$;

-- The queue is shared by all databases of the server, so its holder may be in another one.
CREATE FUNCTION notify_backlog()
RETURNS TABLE (used double precision, pid integer, application text, is_stalled boolean)
LANGUAGE sql /* caller: supervisor */ AS $$
    SELECT used, holder.* FROM pg_notification_queue_usage() AS used LEFT JOIN (
        SELECT pid, application_name, wait_event IS NOT DISTINCT FROM 'ClientWrite' AS is_stalled
        FROM pg_stat_activity
        WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
            AND (wait_event = 'ClientWrite' OR xact_start IS NOT NULL)
        ORDER BY is_stalled DESC, xact_start, backend_start LIMIT 1) AS holder ON true
$$;

-- The limit on connections that is nearest to being reached: the server's, the database's or a role's.
CREATE FUNCTION connection_use() RETURNS TABLE (used bigint, allowed integer, setting text)
LANGUAGE sql /* caller: supervisor, full scans */ AS $$
    SELECT * FROM (
        SELECT (SELECT sum(numbackends) FROM pg_stat_database),
            current_setting('max_connections')::integer
                - current_setting('superuser_reserved_connections')::integer
                - coalesce(current_setting('reserved_connections', true)::integer, 0),
            'max_connections'
        UNION ALL
        SELECT pg_stat_get_db_numbackends(oid), datconnlimit, 'the database''s CONNECTION LIMIT'
        FROM pg_database WHERE datname = current_database() AND datconnlimit > 0
        UNION ALL
        SELECT (SELECT count(*) FROM pg_stat_activity WHERE usename = rolname), rolconnlimit,
            'the CONNECTION LIMIT of the role ' || rolname
        FROM pg_roles WHERE rolname IN (session_user, (SELECT session_role FROM bus)) AND rolconnlimit > 0
    ) AS limits (used, allowed, setting) ORDER BY used::numeric / allowed DESC LIMIT 1
$$;
