-- What a seat waits for. A wait excuses only the requests and promises that it serves.

-- Each thing that is due to wake the seat again. Unread mail is left to has_waking_mail.
CREATE FUNCTION waits_of(p_seat text) RETURNS TABLE (serves bigint[], began_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT coalesce(serves, causes), created_at FROM agent_org_handoff
    WHERE sender = p_seat AND is_open
    UNION ALL
    -- A --wake-in, or an answer that a blocking wait has yet to take.
    SELECT CASE WHEN is_open THEN ARRAY[id] ELSE coalesce(serves, causes) END, wake_at
    FROM agent_org_handoff WHERE recipient = p_seat AND wake_at IS NOT NULL
    UNION ALL
    SELECT CASE WHEN is_open THEN ARRAY[id] ELSE coalesce(serves, causes) END, now()
    FROM agent_org_handoff WHERE recipient = p_seat AND set_aside
    UNION ALL
    SELECT serves || holds_back, asked_at FROM approval WHERE seat = p_seat AND state = 'pending'
    UNION ALL
    SELECT ARRAY(SELECT id FROM agent_org_handoff m
                 WHERE recipient = p_seat AND is_taken_up(m) AND created_at < began.at), began.at
    FROM board_watch w JOIN board_promise p USING (key),
        LATERAL (SELECT greatest(w.looked_at, p.made_at)) AS began (at)
    WHERE w.seat = p_seat AND p.seat <> p_seat
$$;

CREATE FUNCTION is_waiting(p_seat text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM waits_of(p_seat));
END $$;

CREATE FUNCTION excused_requests(p_seat text) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT DISTINCT unnest(serves) FROM waits_of(p_seat));
END $$;

CREATE FUNCTION is_excused(p board_promise) RETURNS boolean LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM waits_of(p.seat) WHERE serves && p.serves OR began_at >= p.work_began_at)
$$;

-- What a session's new request serves, if that is more than its causes. An agent may read several
-- requests before it delegates any, so those that no wait serves yet count too.
CREATE FUNCTION served_by_new_request(p_session bigint, p_causes bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    live session;
    others bigint[];
BEGIN
    SELECT * INTO live FROM session WHERE id = p_session;
    IF coalesce(cardinality(live.last_read), 0) = 0 THEN
        RETURN NULL;
    END IF;
    others := open_among(ARRAY(
        SELECT unnest(CASE WHEN is_request(kind) THEN ARRAY[id] ELSE coalesce(serves, causes) END)
        FROM mail_in_hand(live) EXCEPT SELECT unnest(p_causes)));
    IF others <> '{}' THEN
        others := ARRAY(SELECT unnest(others) EXCEPT SELECT unnest(excused_requests(live.seat)));
    END IF;
    RETURN CASE WHEN others <> '{}' THEN p_causes || others END;
END $$;
