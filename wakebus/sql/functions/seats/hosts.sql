-- A host's listener: starting, staying alive and stopping.

-- Two missed heartbeats.
CREATE FUNCTION host_silence_limit() RETURNS interval LANGUAGE sql IMMUTABLE AS $$
    SELECT interval '100 seconds'
$$;

CREATE FUNCTION is_listening(h host) RETURNS boolean LANGUAGE sql AS $$
    SELECT h.heartbeat_at > clock_timestamp() - host_silence_limit()
        AND is_held(listener_locks(), h.run::integer)
$$;

-- listening; down, by `cw down`; away, for a laptop that is asleep; or gone.
CREATE FUNCTION host_state(h host) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN is_listening(h) THEN 'listening' WHEN h.down THEN 'down'
                WHEN h.sleeps THEN 'away' ELSE 'gone' END
$$;

-- Fences a listener that has been replaced.
CREATE FUNCTION host_of_run(p_host text, p_run bigint) RETURNS host LANGUAGE plpgsql AS $$
DECLARE
    h host;
BEGIN
    SELECT * INTO h FROM host WHERE name = p_host AND run = p_run;
    IF NOT FOUND THEN
        RAISE USING ERRCODE = 'WB003',
            MESSAGE = format('Another listener has taken over the host %s.', p_host);
    END IF;
    RETURN h;
END $$;

-- Another home may take over a host that is not listening, as after a restore or on a new machine,
-- but not if that would retire seats: then it is more likely a second machine with the same name.
CREATE FUNCTION start_listener(p_host text, p_home text, p_pid integer, p_code jsonb, p_seats text[])
RETURNS bigint LANGUAGE plpgsql /* caller: listener */ AS $$
DECLARE
    v_run bigint;
BEGIN
    SET LOCAL lock_timeout = '8s';
    PERFORM pg_advisory_xact_lock(listener_locks(), 0);
    PERFORM refuse('The host %s is another machine or home. Give this one a name of its own with '
                   '`host:` in wakebus.yaml. To take its place, stop it and list all of its seats.',
                   p_host)
    FROM host h WHERE name = p_host AND home <> p_home AND (is_listening(h) OR EXISTS (
        SELECT name FROM seat WHERE host = p_host AND wakeable AND NOT (retired OR hidden OR human)
        EXCEPT SELECT unnest(p_seats)));
    UPDATE listener_run SET ended_at = now() WHERE host = p_host AND ended_at IS NULL;
    INSERT INTO listener_run (host, pid, code) VALUES (p_host, p_pid, p_code) RETURNING id INTO v_run;
    INSERT INTO host (name, home, run, heartbeat_at) VALUES (p_host, p_home, v_run, now())
    ON CONFLICT (name) DO UPDATE SET home = p_home, run = v_run, heartbeat_at = now(), down = false;
    PERFORM pg_advisory_lock_shared(listener_locks(), v_run::integer);
    RETURN v_run;
END $$;

-- Called on each (re)connect, after LISTEN. Returns the seats that have anything in play.
CREATE FUNCTION resume_listener(p_host text, p_run bigint) RETURNS SETOF text
LANGUAGE plpgsql /* caller: listener */ AS $$
BEGIN
    PERFORM host_of_run(p_host, p_run), pg_advisory_lock_shared(listener_locks(), p_run::integer);
    UPDATE host SET heartbeat_at = now() WHERE name = p_host;
    RETURN QUERY
        SELECT name FROM seat WHERE coalesce(host, p_host) = p_host AND name = ANY (ARRAY(
            SELECT recipient FROM agent_org_handoff WHERE NOT seen
            UNION SELECT recipient FROM agent_org_handoff WHERE unread AND NOT quiet
            UNION SELECT recipient FROM agent_org_handoff WHERE is_open
            UNION SELECT recipient FROM agent_org_handoff WHERE wake_at IS NOT NULL
            UNION SELECT seat FROM board_promise
            UNION SELECT seat FROM approval WHERE state = 'pending'
            UNION SELECT name FROM seat WHERE queued_at IS NOT NULL OR clock_stopped_at IS NOT NULL));
END $$;

CREATE FUNCTION running_sessions(p_host text)
RETURNS TABLE (id bigint, seat text, origin text, pid integer, birth text, revoked boolean,
               nudge_unheeded boolean)
LANGUAGE sql /* caller: listener */ AS $$
    SELECT id, seat, origin, pid, birth, revoked IS NOT NULL, has_nudge_outstanding(live)
    FROM session live WHERE host = p_host AND running
$$;

-- Records the host's and its sessions' heartbeats. Returns seats whose doorbell was missed.
CREATE FUNCTION heartbeat(p_host text, p_run bigint, p_sessions bigint[]) RETURNS SETOF text
LANGUAGE plpgsql /* caller: listener */ AS $$
BEGIN
    PERFORM host_of_run(p_host, p_run);
    UPDATE host SET heartbeat_at = now(), sessions_listed_at = now() WHERE name = p_host;
    UPDATE session SET heartbeat_at = now() WHERE id = ANY (ARRAY(
        SELECT id FROM session WHERE id = ANY (p_sessions) FOR NO KEY UPDATE SKIP LOCKED));
    PERFORM break_promises_of_lost_hosts();
    -- Asking also frees the part of the NOTIFY queue that a client who has gone was holding.
    PERFORM pg_notification_queue_usage();
    RETURN QUERY
        SELECT name FROM seat WHERE coalesce(host, p_host) = p_host
            AND name = ANY (ARRAY(SELECT recipient FROM agent_org_handoff WHERE NOT seen));
END $$;

CREATE FUNCTION stop_listener(p_run bigint) RETURNS void LANGUAGE sql /* caller: listener */ AS $$
    UPDATE listener_run SET ended_at = now(), clean = true WHERE id = p_run AND ended_at IS NULL
$$;

-- `cw down` first stops new wakes, and then takes the tokens of the sessions that were booted.
-- No row if the host is another home's.
CREATE FUNCTION set_host_down(p_host text, p_home text, p_down boolean) RETURNS SETOF text
LANGUAGE sql /* caller: listener */ AS $$
    UPDATE host SET down = p_down WHERE name = p_host AND home = p_home RETURNING name
$$;

-- Whether the seat is blocked on one that only this host could boot.
CREATE FUNCTION needs_a_boot(p_seat text, p_host text) RETURNS boolean LANGUAGE sql AS $$
    SELECT EXISTS (
        SELECT FROM waiter w
        JOIN agent_org_handoff m ON m.id = w.request AND m.outcome IS NULL
        JOIN seat s ON s.name = m.recipient AND s.host = p_host AND NOT s.human
        WHERE w.seat = p_seat AND is_held(waiter_locks(), w.id) AND (live_session(s.name)).id IS NULL)
$$;

-- A drain takes only those that are idle, or blocked on a seat that will not be booted.
CREATE FUNCTION revoke_booted(p_host text, p_draining boolean) RETURNS void
LANGUAGE sql /* caller: listener */ AS $$
    SELECT lock_seat(seat), revoke_session(seat, 'down') FROM session live
    WHERE host = p_host AND running AND ended_at IS NULL AND origin <> 'connect'
        AND (NOT p_draining OR is_idle(live) OR needs_a_boot(seat, p_host))
    ORDER BY seat
$$;

-- A session's log is named by its id, and logs outlive a database that was restored or made anew.
-- Each listener calls this as it starts, with the highest id among its host's logs.
CREATE FUNCTION number_sessions_after(p_session bigint) RETURNS void
LANGUAGE sql /* caller: listener */ AS $$
    SELECT setval('session_id_seq', p_session) FROM session_id_seq
    WHERE p_session >= last_value + is_called::integer
$$;
