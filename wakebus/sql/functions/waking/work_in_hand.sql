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

-- The requests behind that mail. Once all are closed or set aside they still count, so that what
-- a session spends after its last answer is charged to them.
CREATE FUNCTION requests_in_hand(live session) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    behind bigint[] := ARRAY(
        SELECT DISTINCT unnest(requests_behind(m)) FROM mail_in_hand(live) m ORDER BY 1);
BEGIN
    RETURN coalesce((
        SELECT array_agg(id ORDER BY id) FROM agent_org_handoff
        WHERE id = ANY (behind) AND (is_open AND NOT set_aside) IS TRUE), behind);
END $$;

-- Makes unread again what the session was working on, so that the next turn carries on.
CREATE FUNCTION hand_back(ended session) RETURNS void LANGUAGE sql AS $$
    UPDATE agent_org_handoff m SET unread = true
    WHERE recipient = ended.seat AND is_taken_up(m) AND read_at >= ended.turn_began_at;
    UPDATE agent_org_handoff m SET unread = true, quiet = false
    WHERE id = ANY (ended.last_read) AND read_at >= ended.turn_began_at
        AND NOT is_request(kind) AND NOT set_aside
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
