-- What an operator does to seats.

-- The named seat, or with NULL every agent's. Locked, and with the listener told to look.
CREATE FUNCTION operate_on(p_credential text, p_seat text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    names text[] := ARRAY[p_seat];
    s seat;
BEGIN
    PERFORM identify_operator(p_credential);
    IF p_seat IS NULL THEN
        names := ARRAY(SELECT name FROM seat WHERE NOT (human OR hidden OR retired) ORDER BY name);
    END IF;
    FOREACH p_seat IN ARRAY names LOOP
        s := lock_seat(p_seat);
        PERFORM ring('mail', s.host, s.name);
    END LOOP;
    RETURN names;
END $$;

CREATE FUNCTION pause_seats(p_credential text, p_seat text) RETURNS text[]
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    names text[] := operate_on(p_credential, p_seat);
BEGIN
    UPDATE seat SET paused = true WHERE name = ANY (names);
    PERFORM leave_queue(names);
    RETURN names;
END $$;

CREATE FUNCTION resume_seats(p_credential text, p_seat text) RETURNS text[]
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    names text[] := operate_on(p_credential, p_seat);
BEGIN
    UPDATE seat SET paused = false WHERE name = ANY (names);
    PERFORM clear_trouble(names);
    RETURN names;
END $$;

-- The emergency brake. Returns the seats and the processes that have yet to be ended.
CREATE FUNCTION stop_seats(p_credential text, p_seat text)
RETURNS TABLE (seat_name text, session_id bigint, host_name text, pid integer, birth text)
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    names text[] := pause_seats(p_credential, p_seat);
BEGIN
    PERFORM revoke_session(seat, 'stopped') FROM session WHERE ended_at IS NULL AND seat = ANY (names);
    -- So that each host also ends what earlier sessions left running.
    PERFORM ring('stop', host, name) FROM seat WHERE name = ANY (names);
    UPDATE seat_token SET revoked_at = now() WHERE revoked_at IS NULL AND seat = ANY (names);
    RETURN QUERY SELECT name, s.id, s.host, s.pid, s.birth
        FROM unnest(names) AS name LEFT JOIN session s ON s.seat = name AND s.ended_at IS NULL;
END $$;

CREATE FUNCTION reset_seat(p_credential text, p_seat text) RETURNS void
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    names text[] := operate_on(p_credential, coalesce(p_seat, ''));
BEGIN
    IF (live_session(p_seat)).id IS NOT NULL THEN
        PERFORM refuse('%1$s is in a session. Wait for it to end, or first run: cw stop %1$s', p_seat);
    END IF;
    UPDATE seat SET conversation = NULL WHERE name = p_seat;
END $$;

-- The old session loses its lease at once, since its host may be gone for good.
CREATE FUNCTION move_seat(p_credential text, p_seat text, p_host text, p_new_host boolean)
RETURNS void LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    names text[] := operate_on(p_credential, coalesce(p_seat, ''));
    live session := live_session(p_seat);
BEGIN
    IF NOT p_new_host AND NOT EXISTS (SELECT FROM host WHERE name = p_host) THEN
        PERFORM refuse('No listener has ever run on %s. The hosts are: %s. If it is a new host, '
                       'add --new-host.', p_host, string_agg(name, ', ' ORDER BY name)) FROM host;
    END IF;
    UPDATE seat SET host = p_host, wakeable = false, conversation = NULL
    WHERE name = p_seat AND host IS DISTINCT FROM p_host;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    PERFORM leave_queue(names), clear_trouble(names);
    IF live.id IS NOT NULL THEN
        PERFORM revoke_session(p_seat, 'moved');
        PERFORM end_session(live.id, NULL);
        UPDATE session SET running = true WHERE id = live.id;
    END IF;
END $$;

-- Forgets a host that is gone for good. Returns the seats that were still on it, now retired.
CREATE FUNCTION retire_host(p_credential text, p_host text) RETURNS text[]
LANGUAGE plpgsql /* caller: anyone, full scans */ AS $$
DECLARE
    h host;
    retired_seats text[];
    owing text;
BEGIN
    PERFORM identify_operator(p_credential), pg_advisory_xact_lock(listener_locks(), 0);
    SELECT * INTO h FROM host WHERE name = p_host FOR UPDATE;
    IF NOT FOUND THEN
        PERFORM refuse('There is no host named %s. The hosts are: %s.',
                       to_json(left(p_host, 80))::text, string_agg(name, ', ' ORDER BY name)) FROM host;
    ELSIF is_listening(h) THEN
        PERFORM refuse('A listener is running on %s. First run `cw down` there.', p_host);
    END IF;
    retired_seats := ARRAY(
        SELECT name FROM seat WHERE host = p_host AND NOT (human OR hidden OR retired)
        ORDER BY name FOR NO KEY UPDATE);
    SELECT string_agg(DISTINCT recipient, ', ') INTO owing FROM agent_org_handoff
    WHERE recipient = ANY (retired_seats) AND is_open;
    IF owing IS NOT NULL THEN
        PERFORM refuse('These seats on %s have open requests: %s. First give each to another host '
                       'with `cw move SEAT HOST`, or cancel the requests.', p_host, owing);
    END IF;

    PERFORM end_session(id, NULL) FROM session WHERE host = p_host AND running;
    PERFORM leave_queue(retired_seats);
    UPDATE seat SET host = NULL, wakeable = false, retired = retired OR name = ANY (retired_seats)
    WHERE host = p_host;
    PERFORM ring('mail', NULL, name) FROM unnest(retired_seats) AS name;
    PERFORM declare_budgets(p_host, '[]'), declare_schedules(p_host, '[]');
    UPDATE listener_run SET ended_at = now(), clean = true WHERE host = p_host AND ended_at IS NULL;
    DELETE FROM supervisor WHERE host = p_host;
    UPDATE supervision SET leads_until = '-infinity' WHERE leader = p_host;
    DELETE FROM host WHERE name = p_host;
    RETURN retired_seats;
END $$;
