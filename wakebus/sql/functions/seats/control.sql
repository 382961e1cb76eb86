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
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    names text[] := operate_on(p_credential, p_seat);
BEGIN
    UPDATE seat SET paused = true, queued_at = NULL WHERE name = ANY (names);
    RETURN names;
END $$;

CREATE FUNCTION resume_seats(p_credential text, p_seat text) RETURNS text[]
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    names text[] := operate_on(p_credential, p_seat);
BEGIN
    UPDATE seat SET paused = false, tries = 0, retry_at = NULL, trouble = NULL
    WHERE name = ANY (names);
    RETURN names;
END $$;

-- The emergency brake. Returns the seats and the processes that have yet to be ended.
CREATE FUNCTION stop_seats(p_credential text, p_seat text)
RETURNS TABLE (seat_name text, session_id bigint, host_name text, pid integer, birth text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    names text[] := pause_seats(p_credential, p_seat);
BEGIN
    PERFORM revoke_session(seat, 'stopped') FROM session WHERE ended_at IS NULL AND seat = ANY (names);
    UPDATE seat_token SET revoked_at = now() WHERE revoked_at IS NULL AND seat = ANY (names);
    RETURN QUERY SELECT name, s.id, s.host, s.pid, s.birth
        FROM unnest(names) AS name LEFT JOIN session s ON s.seat = name AND s.ended_at IS NULL;
END $$;

CREATE FUNCTION reset_seat(p_credential text, p_seat text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    names text[] := operate_on(p_credential, coalesce(p_seat, ''));
BEGIN
    IF (live_session(p_seat)).id IS NOT NULL THEN
        PERFORM refuse('%1$s is in a session. Wait for it to end, or first run: cw stop %1$s', p_seat);
    END IF;
    UPDATE seat SET conversation = NULL WHERE name = p_seat;
END $$;

-- The old session loses its lease at once, since its host may be gone for good.
CREATE FUNCTION move_seat(p_credential text, p_seat text, p_host text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    names text[] := operate_on(p_credential, coalesce(p_seat, ''));
    live session := live_session(p_seat);
BEGIN
    UPDATE seat SET host = p_host, wakeable = false, conversation = NULL, queued_at = NULL,
        tries = 0, retry_at = NULL, trouble = NULL
    WHERE name = p_seat AND host IS DISTINCT FROM p_host;
    IF FOUND AND live.id IS NOT NULL THEN
        PERFORM revoke_session(p_seat, 'moved');
        PERFORM end_session(live.id, NULL);
        UPDATE session SET running = true WHERE id = live.id;
    END IF;
END $$;
