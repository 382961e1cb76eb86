-- The supervisor's side of the database. It reads the tables itself, and trusts no verdict of the
-- listener's.

-- A listener beats every 45 s, so a longer gap was a sleep, a freeze or an outage.
CREATE FUNCTION note_awakening() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.awake_since := NEW.heartbeat_at;
    RETURN NEW;
END $$;

CREATE TRIGGER awakening BEFORE UPDATE OF heartbeat_at ON host FOR EACH ROW
    WHEN (NEW.run <> OLD.run OR NEW.heartbeat_at - OLD.heartbeat_at > interval '55 seconds')
    EXECUTE FUNCTION note_awakening();

-- Lands a supervisor's heartbeat and settles who leads. A higher rank takes the lead at once.
-- Returns the shared state to a supervisor that did not lead before this call.
CREATE FUNCTION supervisor_beat(
    p_host text, p_resident boolean, p_rank integer, p_lease interval, p_inspection jsonb,
    OUT leader text, OUT state text
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    was supervision;
    my_last_beat timestamptz := (SELECT heartbeat_at FROM supervisor WHERE host = p_host);
BEGIN
    SELECT * INTO was FROM supervision FOR UPDATE;
    INSERT INTO supervisor AS s VALUES (p_host, now(), p_resident, p_inspection)
    ON CONFLICT (host) DO UPDATE
    SET heartbeat_at = now(), resident = s.resident OR p_resident, inspection = p_inspection;

    leader := was.leader;
    state := CASE WHEN was.leader <> p_host THEN was.state END;
    -- An expired lease goes at the second beat, so a leader keeps it through a database outage.
    IF was.leader = p_host OR was.leader_rank < p_rank
        OR was.leads_until <= coalesce(my_last_beat, '-infinity')
    THEN
        leader := p_host;
        UPDATE supervision SET leader = p_host, leader_rank = p_rank, leads_until = now() + p_lease;
    END IF;
END $$;

CREATE FUNCTION supervisor_leave(p_host text) RETURNS void
LANGUAGE sql SET search_path FROM CURRENT AS $$
    UPDATE supervision SET leads_until = '-infinity' WHERE leader = p_host;
    UPDATE supervisor SET resident = false WHERE host = p_host;
$$;

CREATE FUNCTION share_state(p_host text, p_state text) RETURNS void
LANGUAGE sql SET search_path FROM CURRENT AS $$
    UPDATE supervision SET state = p_state WHERE leader = p_host AND state IS DISTINCT FROM p_state
$$;

-- Keeps and returns whichever silence was declared last.
CREATE FUNCTION share_silence(p_silence jsonb) RETURNS jsonb
LANGUAGE sql SET search_path FROM CURRENT AS $$
    UPDATE supervision SET silence = p_silence
    WHERE (p_silence #>> '{span,start}')::timestamptz
        > coalesce((silence #>> '{span,start}')::timestamptz, '-infinity');
    SELECT silence FROM supervision;
$$;

CREATE FUNCTION alert_operator(p_text text, p_quiet boolean) RETURNS void
LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT tell('operator', 'alert', NULL, p_text, p_quiet)
$$;

CREATE FUNCTION send_beacon(p_credential text, p_name text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM identify(p_credential);
    IF (p_name ~ '^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$') IS NOT TRUE THEN
        PERFORM refuse('A beacon''s name has up to 64 letters, digits, dots, dashes and underscores.');
    END IF;
    INSERT INTO beacon VALUES (p_name, now()) ON CONFLICT (name) DO UPDATE SET sent_at = now();
END $$;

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

-- A failure that a session reported is in an engine's words, which may quote mail.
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
        SELECT 'limit', host, name, (at_limit).reason FROM watched
        WHERE (at_limit).cause = 'last limit'
        UNION ALL
        -- Against the host's heartbeat, since a listener that is quiet lands nobody's.
        SELECT 'stale', host, name, 'pid ' || coalesce((session).pid::text, 'unknown') FROM watched
        WHERE (session).id IS NOT NULL
            AND greatest((session).heartbeat_at, awake_since) < heartbeat_at - p_stale
        UNION ALL
        SELECT 'unread', host, name, 'cw show ' || u.id FROM watched JOIN unread u ON recipient = name
        WHERE NOT human AND NOT parked AND (at_limit).cause IS DISTINCT FROM 'last limit'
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

-- A canary's asker is a hidden human, so that its answers boot nothing.
CREATE FUNCTION open_canary_seat(
    p_name text, p_host text, p_human boolean, p_paused boolean, p_lifetime interval
) RETURNS void LANGUAGE sql SET search_path FROM CURRENT AS $$
    INSERT INTO seat (name, host, hidden, human, wakeable, paused)
    VALUES (p_name, p_host, true, p_human, NOT p_human, p_paused) ON CONFLICT DO NOTHING;
    INSERT INTO canary_seat
    SELECT p_name, coalesce(max(id), 0), now() + p_lifetime FROM agent_org_handoff
    ON CONFLICT DO NOTHING;
$$;

CREATE FUNCTION host_of_agent(p_seat text) RETURNS text
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT why FROM seat s, live_session(s.name) AS live, LATERAL (SELECT CASE
        WHEN s.paused THEN 'paused'
        WHEN s.queued_at IS NOT NULL THEN 'waiting for a place under the session cap'
        WHEN live.id IS NOT NULL AND live.busy IS NOT FALSE THEN 'at work' END) AS excuse (why)
    WHERE s.name = p_seat AND why IS NOT NULL
$$;

-- How far a canary's request has come.
CREATE FUNCTION canary_progress(p_request bigint) RETURNS TABLE (
    ack_after interval, session bigint, was_read boolean, session_ended boolean,
    reminders bigint, reminder_after interval, sender_told bigint,
    answer text, answer_after interval, answered_by_boot boolean, outcome text, trouble text
) LANGUAGE sql SET search_path FROM CURRENT AS $$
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

-- Has the listener end the seat's process. Returns whether one may still be running.
CREATE FUNCTION stop_canary_seat(p_name text) RETURNS boolean
LANGUAGE sql SET search_path FROM CURRENT AS $$
    UPDATE seat SET paused = true WHERE name = p_name AND hidden;
    SELECT revoke_session(seat, 'stopped') FROM session
    WHERE seat = p_name AND ended_at IS NULL AND revoked IS NULL;
    SELECT EXISTS (SELECT FROM session WHERE seat = p_name AND running);
$$;

-- Removes every trace of these canary seats, and of any that have outlived their run.
CREATE FUNCTION close_canary_seats(p_names text[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
    -- First, so that its lock waits out whoever is still writing to the seat.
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
) RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
