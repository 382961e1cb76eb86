-- The supervisors of all hosts: which one leads, what they share, and how they reach the inbox.

-- Records a supervisor's heartbeat and settles who leads. A higher rank takes the lead at once.
-- Returns the shared state to a supervisor that did not lead before this call.
CREATE FUNCTION supervisor_beat(
    p_host text, p_resident boolean, p_rank integer, p_lease interval, p_inspection jsonb,
    OUT leader text, OUT state text
) LANGUAGE plpgsql /* caller: supervisor */ AS $$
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
    -- Another supervisor takes an expired lease only at its second heartbeat after the expiry.
    -- So a leader keeps the lead through a database outage.
    IF was.leader = p_host OR was.leader_rank < p_rank
        OR was.leads_until <= coalesce(my_last_beat, '-infinity')
    THEN
        leader := p_host;
        UPDATE supervision SET leader = p_host, leader_rank = p_rank, leads_until = now() + p_lease;
    END IF;
END $$;

CREATE FUNCTION supervisor_leave(p_host text) RETURNS void
LANGUAGE sql /* caller: supervisor */ AS $$
    UPDATE supervision SET leads_until = '-infinity' WHERE leader = p_host;
    UPDATE supervisor SET resident = false WHERE host = p_host;
$$;

CREATE FUNCTION share_state(p_host text, p_state text) RETURNS void
LANGUAGE sql /* caller: supervisor */ AS $$
    UPDATE supervision SET state = p_state WHERE leader = p_host AND state IS DISTINCT FROM p_state
$$;

-- Keeps and returns whichever silence was declared last.
CREATE FUNCTION share_silence(p_silence jsonb) RETURNS jsonb
LANGUAGE sql /* caller: supervisor */ AS $$
    UPDATE supervision SET silence = p_silence
    WHERE (p_silence #>> '{span,start}')::timestamptz
        > coalesce((silence #>> '{span,start}')::timestamptz, '-infinity');
    SELECT silence FROM supervision;
$$;

CREATE FUNCTION alert_operator(p_text text, p_quiet boolean) RETURNS void
LANGUAGE sql /* caller: supervisor */ AS $$
    SELECT tell('operator', 'alert', NULL, p_text, p_quiet)
$$;
