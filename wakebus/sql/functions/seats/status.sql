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
        IF is_owed_nudge(s, live) THEN
            reason := nullif(concat_ws(
                '; ', reason, 'its mail is deferred, because ' || (obstacle_to(s, true, false)).reason), '');
        END IF;
    ELSIF has_waking_mail(s.name) THEN
        o := obstacle_to(s, false, false);
        SELECT 'deferred', coalesce(
            o.reason, absence_note(s.name),
            CASE WHEN s.queued_at IS NOT NULL THEN 'its host is at its session cap' END,
            'the listener has not acted yet')
        INTO state, reason;
    ELSIF EXISTS (SELECT FROM agent_org_handoff WHERE recipient = s.name AND set_aside) THEN
        SELECT 'deferred', 'its task''s budget is used up' INTO state, reason;
    ELSE
        state := CASE WHEN is_waiting(s.name) THEN 'waiting' ELSE 'asleep' END;
        -- A seat that nobody waits for is on no cycle, and the search can be long.
        IF state = 'waiting' AND (
            EXISTS (SELECT FROM agent_org_handoff WHERE recipient = s.name AND is_open)
            OR EXISTS (SELECT FROM board_promise WHERE seat = s.name))
        THEN
            reason := 'in a deadlock: ' || (deadlock_of(s.name)).cycle;
        END IF;
    END IF;
END $$;

-- Most seats of a large team are asleep, so only those with something in play are looked into.
CREATE FUNCTION seat_states() RETURNS TABLE (
    name text, human boolean, role text, state text, reason text, host text, pid integer,
    engine text, active_at timestamptz
) LANGUAGE sql AS $$
    WITH in_play AS (
        SELECT recipient AS name FROM agent_org_handoff WHERE unread AND NOT quiet
        UNION SELECT sender FROM agent_org_handoff WHERE is_open
        UNION SELECT recipient FROM agent_org_handoff WHERE wake_at IS NOT NULL
        UNION SELECT recipient FROM agent_org_handoff WHERE set_aside
        UNION SELECT seat FROM approval WHERE state = 'pending'
        UNION SELECT seat FROM board_watch)
    SELECT s.name, s.human, s.role, coalesce(current.state, 'asleep'), current.reason, s.host,
        live.pid, s.engine, live.active_at
    FROM seat s
    LEFT JOIN session live ON live.seat = s.name AND live.ended_at IS NULL
    LEFT JOIN LATERAL (
        SELECT * FROM seat_state(s)
        WHERE s.paused OR s.human OR is_parked(s) OR live.id IS NOT NULL
            OR s.name IN (SELECT name FROM in_play)
        OFFSET 0) AS current ON true
    WHERE NOT s.hidden AND NOT s.retired
$$;

CREATE FUNCTION team(p_credential text)
RETURNS TABLE (name text, human boolean, role text, state text, reason text, host text, pid integer)
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT s.name, s.human, s.role, s.state, s.reason, s.host, s.pid
        FROM seat_states() s ORDER BY s.name;
END $$;

CREATE FUNCTION listeners(p_credential text)
RETURNS TABLE (host text, pid integer, started_at timestamptz, heartbeat_at timestamptz)
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT h.name, r.pid, r.started_at, h.heartbeat_at
        FROM host h JOIN listener_run r ON r.id = h.run
        WHERE host_state(h) = 'listening' ORDER BY h.name;
END $$;
