-- The canaries' hidden seats, the progress of their requests, and their results.

-- A canary's asker is a hidden human, so that its answers boot nothing.
CREATE FUNCTION open_canary_seat(
    p_name text, p_host text, p_human boolean, p_paused boolean, p_lifetime interval
) RETURNS void LANGUAGE sql /* caller: supervisor */ AS $$
    INSERT INTO seat (name, host, hidden, human, wakeable, paused)
    VALUES (p_name, p_host, true, p_human, NOT p_human, p_paused) ON CONFLICT DO NOTHING;
    INSERT INTO canary_seat
    SELECT p_name, coalesce(max(id), 0), now() + p_lifetime FROM agent_org_handoff
    ON CONFLICT DO NOTHING;
$$;

CREATE FUNCTION host_of_agent(p_seat text) RETURNS text
LANGUAGE plpgsql /* caller: supervisor */ AS $$
DECLARE
    v_host text := (SELECT host FROM seat WHERE name = p_seat AND NOT (human OR retired));
BEGIN
    IF v_host IS NULL THEN
        PERFORM refuse('There is no agent''s seat named %s. See: cw status', to_json(p_seat)::text);
    END IF;
    RETURN v_host;
END $$;

-- Why a real seat need not answer a canary now, if there is a reason.
CREATE FUNCTION canary_excuse(p_seat text) RETURNS SETOF text
LANGUAGE sql /* caller: supervisor */ AS $$
    SELECT why FROM seat s, live_session(s.name) AS live, LATERAL (SELECT CASE
        WHEN s.paused THEN 'paused'
        WHEN s.queued_at IS NOT NULL THEN 'waiting for a place under the session cap'
        WHEN s.at_usage_limit AND s.retry_at > now() THEN 'at its vendor''s usage limit'
        WHEN deferred_until(s) > now() THEN 'out of budget'
        WHEN live.id IS NOT NULL AND live.busy IS NOT FALSE THEN 'at work' END) AS excuse (why)
    WHERE s.name = p_seat AND why IS NOT NULL
$$;

-- How far a canary's request has come.
CREATE FUNCTION canary_progress(p_request bigint) RETURNS TABLE (
    ack_after interval, session bigint, was_read boolean, session_ended boolean,
    reminders bigint, reminder_after interval, sender_told bigint,
    answer text, answer_after interval, answered_by_boot boolean, outcome text, trouble text
) LANGUAGE sql /* caller: supervisor */ AS $$
    SELECT min(n.created_at) FILTER (WHERE n.kind = 'ack') - m.created_at,
        last.id, m.read_at IS NOT NULL, last.ended_at IS NOT NULL,
        count(*) FILTER (WHERE n.kind = 'reminder' AND n.recipient = m.recipient),
        min(n.created_at) FILTER (WHERE n.kind = 'reminder') - m.created_at,
        count(*) FILTER (WHERE n.kind = 'reminder' AND n.recipient = m.sender),
        min(n.body) FILTER (WHERE n.kind = 'answer'),
        min(n.created_at) FILTER (WHERE n.kind = 'answer') - m.created_at,
        coalesce(bool_or(n.kind = 'answer' AND n.session = last.id AND last.origin = 'boot'), false),
        m.outcome, (SELECT publishable_trouble(s) FROM seat s WHERE name = m.recipient)
    FROM agent_org_handoff m
    LEFT JOIN agent_org_handoff n ON n.reply_to = m.id
    LEFT JOIN LATERAL (
        SELECT id, origin, ended_at FROM session
        WHERE seat = m.recipient AND woken_at >= m.created_at
        ORDER BY id DESC LIMIT 1) AS last ON true
    WHERE m.id = p_request
    GROUP BY m.id, last.id, last.ended_at
$$;

CREATE FUNCTION canary_session_is_over(p_session bigint) RETURNS boolean
LANGUAGE sql /* caller: supervisor */ AS $$
    SELECT NOT EXISTS (SELECT FROM session WHERE id = p_session AND ended_at IS NULL)
$$;

-- Has the listener end the seat's process. Returns whether one may still be running.
CREATE FUNCTION stop_canary_seat(p_name text) RETURNS boolean
LANGUAGE sql /* caller: supervisor */ AS $$
    UPDATE seat SET paused = true WHERE name = p_name AND hidden;
    SELECT revoke_session(seat, 'stopped') FROM session
    WHERE seat = p_name AND ended_at IS NULL AND revoked IS NULL;
    SELECT EXISTS (SELECT FROM session WHERE seat = p_name AND running);
$$;

-- Removes every trace of these canary seats, and of any that have outlived their run.
CREATE FUNCTION close_canary_seats(p_names text[]) RETURNS void
LANGUAGE plpgsql /* caller: supervisor */ AS $$
DECLARE
    names text[];
    v_after bigint;
BEGIN
    WITH closed AS (
        DELETE FROM canary_seat WHERE name = ANY (ARRAY(
            SELECT name FROM canary_seat WHERE name = ANY (p_names) OR expires_at < now()
            FOR UPDATE SKIP LOCKED))
        RETURNING *)
    SELECT array_agg(name), min(after_mail) INTO names, v_after FROM closed;
    -- The seat goes first, since deleting it waits for whoever is still writing to it.
    DELETE FROM seat WHERE name = ANY (names) AND hidden;
    WITH gone AS (
        DELETE FROM agent_org_handoff
        WHERE id > v_after AND (sender = ANY (names) OR recipient = ANY (names)) RETURNING id)
    DELETE FROM agent_org_handoff
    WHERE reply_to = ANY (ARRAY(SELECT id FROM gone))
        AND sender <> ALL (names) AND recipient <> ALL (names);
    DELETE FROM wake WHERE seat = ANY (names);
    DELETE FROM session WHERE seat = ANY (names);
    BEGIN
        -- The claim canary's queue is named after its seat.
        PERFORM drop_queue(NULL, '.' || name) FROM unnest(names) AS name;
    EXCEPTION WHEN OTHERS THEN
        NULL;  -- Broken queues are for that canary to report, and must not fail the others.
    END;
END $$;

-- Records a result and returns its status. A miss on a host that sleeps is excused, until the
-- host's heartbeats prove that it was awake all through an earlier miss with no pass since.
CREATE FUNCTION record_canary(
    p_canary text, p_host text, p_stage text, p_latency_ms double precision, p_span interval
) RETURNS text LANGUAGE plpgsql /* caller: supervisor */ AS $$
DECLARE
    h host;
    v_status text := CASE WHEN p_stage IS NULL THEN 'ok' ELSE 'failing' END;
    v_id bigint;
BEGIN
    SELECT * INTO h FROM host WHERE name = p_host;
    IF p_stage IS NOT NULL AND (h.down OR h.sleeps AND NOT EXISTS (
        SELECT FROM canary_run
        WHERE canary = p_canary AND host = p_host
            AND at BETWEEN h.awake_since + p_span AND h.heartbeat_at
            AND id > (SELECT coalesce(max(id), 0) FROM canary_run
                      WHERE canary = p_canary AND host = p_host AND status = 'ok')))
    THEN
        v_status := 'skipped';
    END IF;
    INSERT INTO canary_run (canary, host, status, stage, latency_ms)
    VALUES (p_canary, p_host, v_status, p_stage, p_latency_ms) RETURNING id INTO v_id;
    DELETE FROM canary_run WHERE id <= v_id - 20000;
    RETURN v_status;
END $$;

CREATE FUNCTION expect_canaries(p_host text, p_canaries jsonb) RETURNS void
LANGUAGE sql /* caller: supervisor */ AS $$
    UPDATE supervision SET canaries = p_canaries
    WHERE leader = p_host AND canaries IS DISTINCT FROM p_canaries
$$;

-- Each canary that the leading supervisor runs, on each host, with its last run that was not skipped.
CREATE FUNCTION expected_canaries() RETURNS TABLE (
    name text, host text, max_age double precision, age double precision, status text, stage text
) LANGUAGE sql /* caller: owner */ AS $$
    SELECT e.name, h.name, e.max_age, date_part('epoch', clock_timestamp() - last.at),
        last.status, last.stage
    FROM supervision
    CROSS JOIN jsonb_to_recordset(canaries) AS e (name text, on_each_host boolean, max_age float8)
    LEFT JOIN host h ON e.on_each_host
    LEFT JOIN LATERAL (
        (SELECT * FROM canary_run r WHERE r.canary = e.name AND r.host = h.name
            AND r.status <> 'skipped' ORDER BY r.id DESC LIMIT 1)
        UNION ALL
        (SELECT * FROM canary_run r WHERE r.canary = e.name AND r.host IS NULL AND h.name IS NULL
            AND r.status <> 'skipped' ORDER BY r.host DESC, r.id DESC LIMIT 1)) AS last ON true
    WHERE h.name IS NOT NULL OR NOT e.on_each_host
    ORDER BY e.name, h.name
$$;
