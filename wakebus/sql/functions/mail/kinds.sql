-- What a piece of mail is. Postgres inlines these, so queries that use them keep their indexes.

CREATE FUNCTION is_request(p_kind text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT p_kind IN ('request', 'decision')
$$;

CREATE FUNCTION seats_may_send(p_kind text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT is_request(p_kind) OR p_kind IN ('report', 'announcement')
$$;

-- A notice that brings its recipient back to a request, and lapses when that request closes.
CREATE FUNCTION is_recall(p_kind text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT p_kind IN ('reminder', 'timer')
$$;

-- Unread mail that boots a sleeping seat. A report only nudges a live one.
CREATE FUNCTION is_waking(m agent_org_handoff) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT m.unread AND NOT m.quiet AND m.kind <> 'report'
$$;

-- An open request that its recipient has read, and is free to work on.
CREATE FUNCTION is_taken_up(m agent_org_handoff) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT m.is_open AND NOT m.unread AND NOT m.held AND NOT m.set_aside
$$;

-- The requests that a seat works on when it acts on this mail.
CREATE FUNCTION requests_behind(m agent_org_handoff) RETURNS bigint[] LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN is_request(m.kind) THEN ARRAY[m.id] ELSE m.causes END
$$;

CREATE FUNCTION has_waking_mail(p_seat text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM agent_org_handoff m WHERE recipient = p_seat AND is_waking(m));
END $$;

CREATE FUNCTION open_among(p_ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    -- IS TRUE keeps the planner on the primary key, and off the indexes of all open requests.
    RETURN ARRAY(SELECT id FROM agent_org_handoff WHERE id = ANY (p_ids) AND is_open IS TRUE);
END $$;
