-- What `cw status` and the dashboard show. Nothing here changes a row or marks mail read.

-- What a seat is busy with or waits for, where its state has no other reason.
CREATE FUNCTION occupation(p_seat text, p_state text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    items text[];
BEGIN
    IF p_state = 'running' THEN
        items := ARRAY(
            SELECT '#' || id FROM agent_org_handoff
            WHERE recipient = p_seat AND is_open AND NOT held LIMIT 4);
    ELSIF p_state = 'blocked' THEN
        items := ARRAY(
            SELECT format('%s (#%s)', m.recipient, m.id)
            FROM waiter w JOIN agent_org_handoff m ON m.id = w.request
            WHERE w.seat = p_seat AND is_held(waiter_locks(), w.id) LIMIT 4);
    ELSIF p_state IN ('waiting', 'idle') THEN
        items := ARRAY(
            SELECT format('%s (#%s)', CASE WHEN held THEN 'operator' ELSE recipient END, id)
            FROM agent_org_handoff WHERE sender = p_seat AND is_open
            UNION ALL
            SELECT format('%s (key %s)', p.seat, p.key)
            FROM board_watch w JOIN board_promise p USING (key)
            WHERE w.seat = p_seat AND p.seat <> p_seat
            UNION ALL
            SELECT format('a person (approval %s)', id) FROM approval
            WHERE seat = p_seat AND state = 'pending'
            UNION ALL
            SELECT format('its timer in %s (#%s)', spell_duration(-time_since(wake_at)), id)
            FROM agent_org_handoff WHERE recipient = p_seat AND wake_at IS NOT NULL AND is_open
            LIMIT 4);
    END IF;
    RETURN CASE WHEN items <> '{}' THEN
        CASE p_state WHEN 'running' THEN 'works on ' ELSE 'waits for ' END
        || array_to_string(items[:3], ', ')
        || CASE WHEN cardinality(items) > 3 THEN ' and more' ELSE '' END END;
END $$;

CREATE FUNCTION list_seats(p_credential text) RETURNS TABLE (
    name text, human boolean, role text, state text, reason text, host text, pid integer,
    engine text, silent_for double precision
) LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT s.name, s.human, s.role, s.state,
        CASE WHEN s.state <> 'asleep'
            THEN nullif(concat_ws('; ', s.reason, occupation(s.name, s.state)), '') END,
        s.host, s.pid, s.engine, date_part('epoch', clock_timestamp() - s.active_at)
    FROM seat_states() s ORDER BY s.name;
END $$;

CREATE FUNCTION list_hosts(p_credential text)
RETURNS TABLE (name text, state text, pid integer, started_at timestamptz, heartbeat_at timestamptz)
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT h.name, host_state(h), r.pid, r.started_at, h.heartbeat_at
    FROM host h JOIN listener_run r ON r.id = h.run ORDER BY h.name;
END $$;

-- The totals, on each of the first rows: held requests, then the oldest.
CREATE FUNCTION list_open_requests(p_credential text, p_limit integer)
RETURNS TABLE (total bigint, total_held bigint, oldest_age double precision, line json)
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
BEGIN
    RETURN QUERY
        SELECT first.total, first.total_held, date_part('epoch', clock_timestamp() - first.oldest),
            (SELECT to_json(as_line(m, who)) FROM agent_org_handoff m WHERE m.id = first.id)
        FROM (
            SELECT id, held, count(*) OVER () AS total,
                count(*) FILTER (WHERE held) OVER () AS total_held, min(created_at) OVER () AS oldest
            FROM agent_org_handoff WHERE is_open AND sender <> ALL (ARRAY(SELECT name FROM canary_seat))
            ORDER BY held DESC, id + 0 LIMIT p_limit  -- + 0 keeps it off the index of all mail
        ) AS first ORDER BY first.held DESC, first.id;
END $$;

-- The newest runs of each canary, oldest first.
CREATE FUNCTION list_canary_runs(p_runs integer) RETURNS TABLE (
    canary text, host text, age double precision, status text, stage text,
    latency_ms double precision
) LANGUAGE sql /* caller: owner, full scans */ AS $$
    SELECT canary, host, date_part('epoch', clock_timestamp() - at), status, stage, latency_ms
    FROM (SELECT *, row_number() OVER (PARTITION BY canary, host ORDER BY id DESC) AS place
          FROM canary_run) AS runs
    WHERE place <= p_runs ORDER BY id
$$;

-- How long the newest requests to agents waited for their first wake, oldest first.
CREATE FUNCTION list_wake_latencies(p_limit integer)
RETURNS TABLE (mail bigint, seat text, how text, age double precision, latency_ms double precision)
LANGUAGE sql /* caller: owner */ AS $$
    SELECT * FROM (
        SELECT m.id, m.recipient, w.how, date_part('epoch', clock_timestamp() - m.created_at),
            1000 * date_part('epoch', w.at - m.created_at)
        FROM agent_org_handoff m, LATERAL (
            SELECT how, at FROM wake WHERE seat = m.recipient AND at > m.created_at
            ORDER BY at LIMIT 1) AS w
        WHERE m.id > (SELECT max(id) - 50 * p_limit FROM agent_org_handoff)
            AND is_request(m.kind) AND NOT m.held AND w.how <> 'notify'
            AND w.at <= coalesce(m.read_at, m.closed_at, 'infinity')
            AND m.sender <> ALL (ARRAY(SELECT name FROM canary_seat))
        ORDER BY m.id DESC LIMIT p_limit) AS newest
    ORDER BY id
$$;

-- show_mail without the receipt, for the dashboard.
CREATE FUNCTION peek_mail(p_credential text, p_id bigint) RETURNS SETOF shown_mail
LANGUAGE plpgsql /* caller: owner */ AS $$
BEGIN
    PERFORM identify_operator(p_credential);
    RETURN QUERY SELECT shown.*, events_of(m) FROM agent_org_handoff m, as_mail(m) AS shown
        WHERE m.id = p_id;
END $$;
