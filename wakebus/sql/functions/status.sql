-- The state of the team. It holds no mail bodies, so any seat may see it.

CREATE FUNCTION seat_state(s seat, OUT state text, OUT reason text) LANGUAGE plpgsql AS $$
DECLARE
    live session := live_session(s.name);
    o obstacle;
BEGIN
    IF s.paused THEN
        SELECT 'paused', CASE WHEN live.id IS NOT NULL THEN 'its session is still running' END
        INTO state, reason;
    ELSIF is_parked(s) AND live.last_read IS NULL THEN
        SELECT 'parked', s.trouble INTO state, reason;
    ELSIF s.human THEN
        state := 'human';
    ELSIF live.id IS NOT NULL THEN
        state := CASE WHEN is_blocked(s.name) THEN 'blocked'
                      WHEN NOT live.busy THEN 'idle' ELSE 'running' END;
        reason := CASE WHEN live.given_up THEN 'it does not react to its mail'
                       WHEN live.origin = 'connect' THEN 'connected by a person' END;
    ELSIF has_waking_mail(s.name) THEN
        o := obstacle_to(s, false, false);
        SELECT 'deferred', coalesce(
            o.reason, absence_note(s.name),
            CASE WHEN s.queued_at IS NOT NULL THEN 'its host is at its session cap' END,
            'the listener has not acted yet')
        INTO state, reason;
    ELSE
        state := CASE WHEN is_waiting(s.name) THEN 'waiting' ELSE 'stopped' END;
    END IF;
END $$;

CREATE FUNCTION team(p_credential text)
RETURNS TABLE (name text, human boolean, role text, state text, reason text, host text, pid integer)
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT s.name, s.human, s.role, current.state, current.reason, s.host, live.pid
        FROM seat s CROSS JOIN seat_state(s) AS current
        LEFT JOIN session live ON live.seat = s.name AND live.ended_at IS NULL
        WHERE NOT s.hidden AND NOT s.retired ORDER BY s.name;
END $$;

CREATE FUNCTION listeners(p_credential text)
RETURNS TABLE (host text, pid integer, started_at timestamptz, heartbeat_at timestamptz)
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT h.name, r.pid, r.started_at, h.heartbeat_at
        FROM host h JOIN listener_run r ON r.id = h.run
        WHERE r.ended_at IS NULL AND is_listening(h) ORDER BY h.name;
END $$;
