-- What a session is working on. Costs, cancels and approvals all go by this.

-- The waking mail that it has read in this turn or, until it reads any, that it was woken for.
CREATE FUNCTION mail_in_hand(live session) RETURNS SETOF agent_org_handoff LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT * FROM agent_org_handoff
        WHERE id = ANY (live.last_read) AND read_at >= live.turn_began_at;
    IF NOT FOUND THEN
        RETURN QUERY SELECT * FROM agent_org_handoff m
            WHERE recipient = live.seat AND is_waking(m) AND created_at <= live.woken_at LIMIT 200;
    END IF;
END $$;

-- The requests behind that mail. Once all are closed they still count, so that what a session
-- spends after its last answer is charged to them. Those set aside count only if there is no other work.
CREATE FUNCTION requests_in_hand(live session) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    behind bigint[] := ARRAY(
        WITH in_hand AS MATERIALIZED (
            SELECT requests_behind(m) AS ids, m.set_aside FROM mail_in_hand(live) m)
        SELECT DISTINCT unnest(ids) FROM in_hand
        WHERE NOT set_aside OR NOT EXISTS (SELECT FROM in_hand WHERE ids IS NULL) ORDER BY 1);
BEGIN
    RETURN coalesce((
        SELECT array_agg(id ORDER BY id) FROM agent_org_handoff
        WHERE id = ANY (behind) AND (is_open AND NOT set_aside) IS TRUE), behind);
END $$;

-- The requests that this mail was about have closed since it was read, so it needs no second reading.
CREATE FUNCTION is_dealt_with(m agent_org_handoff) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT coalesce(NOT bool_or(is_open) AND max(closed_at) > m.read_at, false)
        FROM agent_org_handoff
        WHERE id = ANY (CASE WHEN is_request(m.kind) THEN ARRAY[m.id] ELSE coalesce(m.serves, m.causes) END));
END $$;

-- What a seat's new request comes from: the requests behind the waking mail that it read last. If
-- its turn is about something else by now, those would put the request in the wrong task.
CREATE FUNCTION causes_of_new_request(p_session bigint, p_read_last bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    live session;
    has_mail boolean;
    behind bigint[];
    causes bigint[];
BEGIN
    SELECT * INTO live FROM session WHERE id = p_session;
    IF EXISTS (
        SELECT FROM agent_org_handoff m WHERE id = live.last_read[1]
            AND read_at >= live.turn_began_at AND requests_behind(m) && p_read_last)
    THEN
        RETURN p_read_last;  -- the usual case, in one look-up
    END IF;
    -- A person's session need not be working on mail that it has not read.
    SELECT count(*) > 0, array_agg(request) INTO has_mail, behind
    FROM mail_in_hand(live) m LEFT JOIN unnest(requests_behind(m)) AS request ON true
    WHERE live.origin = 'boot' OR NOT m.unread;
    IF behind && p_read_last THEN
        RETURN p_read_last;
    ELSIF array_remove(behind, NULL) <> '{}' THEN
        RETURN nullif(requests_in_hand(live), '{}');
    END IF;
    causes := nullif(open_among(p_read_last), '{}');
    RETURN CASE WHEN NOT (has_mail AND is_exhausted(causes)) THEN causes END;
END $$;

-- The open requests that the seat's latest work is part of, whichever seat they are to.
CREATE FUNCTION open_requests_above(p_seat text) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN open_among(ARRAY(
        WITH RECURSIVE above (id) AS (
            SELECT unnest(causes) FROM seat WHERE name = p_seat
            UNION
            SELECT unnest((SELECT causes FROM agent_org_handoff m WHERE m.id = above.id)) FROM above)
        SELECT id FROM above));
END $$;

-- Makes unread again what the session was working on, so that the next turn carries on.
CREATE FUNCTION hand_back(ended session) RETURNS void LANGUAGE sql AS $$
    UPDATE agent_org_handoff m SET unread = true
    WHERE recipient = ended.seat AND is_taken_up(m) AND read_at >= ended.turn_began_at;
    UPDATE agent_org_handoff m SET unread = true, quiet = false
    WHERE id = ANY (ended.last_read) AND read_at >= ended.turn_began_at
        AND NOT is_request(kind) AND NOT set_aside AND NOT is_dealt_with(m)
        AND (NOT is_recall(kind) OR (SELECT is_open FROM agent_org_handoff WHERE id = m.reply_to));
$$;

-- After a crash, for the mail that it had read and that no failed request accounts for: a key's
-- write, say. That is tried once more, and after a second crash the operator is told.
CREATE FUNCTION retry_after_crash(ended session, p_failed bigint[], p_how text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    lost text;
BEGIN
    WITH owed AS (
        SELECT id, kind, sender, crashed_on FROM agent_org_handoff
        WHERE id = ANY (ended.last_read) AND read_at >= ended.turn_began_at AND NOT set_aside
            AND NOT is_request(kind) AND NOT is_recall(kind)
            AND NOT coalesce(causes && p_failed, false)
    ), retried AS (
        UPDATE agent_org_handoff SET unread = true, quiet = false, crashed_on = true
        WHERE id = ANY (ARRAY(SELECT id FROM owed WHERE NOT crashed_on))
    )
    SELECT array_to_string((array_agg(format('%s %s from %s', kind, id, sender)))[:10], ', ')
    INTO lost FROM owed WHERE crashed_on;
    PERFORM set_news(ended.seat, has_waking_mail(ended.seat));
    PERFORM tell_operator(format(
        '%s %s twice after reading this mail, which is not tried again: %s. %s',
        ended.seat, p_how, lost, where_is_log(ended.seat)))
    WHERE lost IS NOT NULL;
END $$;
