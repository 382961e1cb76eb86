-- The requests and seats that need a person. wakebus/client/needs.py puts them into words.

-- `total` counts all of its kind. The texts are null for a caller who may not read them.
CREATE TYPE need AS (
    kind text, total bigint, id bigint, sender text, seat text, since timestamptz,
    asked text, cause text, session bigint
);

CREATE FUNCTION may_read(who identity, m agent_org_handoff) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT who.owner OR m.sender = who.seat OR m.recipient = who.seat AND NOT m.held
$$;

CREATE FUNCTION where_is_log(s session) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce('The log is ' || s.log || ' on ' || s.host || '.', '')
$$;

-- The recipient's last session while the request was open.
CREATE FUNCTION last_session_on(m agent_org_handoff) RETURNS session LANGUAGE plpgsql AS $$
DECLARE
    last session;
BEGIN
    SELECT * INTO last FROM session
    WHERE (seat, id) <= (m.recipient, 9223372036854775807) AND seat >= m.recipient
        AND started_at <= m.closed_at
    ORDER BY seat DESC, id DESC LIMIT 1;
    RETURN CASE WHEN last.origin <> 'notify' AND coalesce(last.ended_at > m.created_at, true)
        THEN last END;
END $$;

-- The failure's notice, less the path of the log, since the reader is shown the log's end.
CREATE FUNCTION cause_of_failure(m agent_org_handoff, last session) RETURNS text LANGUAGE sql AS $$
    SELECT replace(left(body, 10000), where_is_log(last), '') FROM agent_org_handoff
    WHERE reply_to = m.id AND kind = 'failure' LIMIT 1
$$;

CREATE FUNCTION request_need(p_kind text, p_total bigint, p_id bigint, who identity) RETURNS need
LANGUAGE plpgsql AS $$
DECLARE
    m agent_org_handoff;
    last session;
    it need;
BEGIN
    SELECT * INTO m FROM agent_org_handoff WHERE id = p_id;
    IF m.outcome = 'failed' THEN
        last := last_session_on(m);
    END IF;
    it := (p_kind, p_total, m.id, m.sender, m.recipient, coalesce(m.closed_at, m.created_at),
           NULL, NULL, last.id);
    IF may_read(who, m) THEN
        it.asked := left(m.body, 10000);
        it.cause := CASE WHEN m.outcome = 'failed' THEN cause_of_failure(m, last) END;
    END IF;
    RETURN it;
END $$;

-- Seats whose newest session crashed at work, and failed no request that says so already.
CREATE FUNCTION crashed_sessions() RETURNS SETOF session LANGUAGE sql AS $$
    SELECT last.*
    FROM (SELECT DISTINCT seat FROM session WHERE exit_status <> 0 AND NOT dismissed) AS once
    JOIN seat s ON s.name = once.seat,
    LATERAL (SELECT * FROM session WHERE (seat, id) <= (s.name, 9223372036854775807) AND seat >= s.name
             ORDER BY seat DESC, id DESC LIMIT 1) AS last
    WHERE NOT (s.hidden OR s.retired OR last.dismissed OR last.halted) AND last.origin = 'boot'
        AND last.exit_status NOT IN (0, 75) AND last.last_read IS NOT NULL
        AND last.revoked IS NULL AND last.failure IS NULL
        AND NOT EXISTS (
            SELECT FROM agent_org_handoff WHERE outcome = 'failed' AND NOT dismissed
                AND recipient = s.name AND closed_at >= last.ended_at)
$$;

-- Up to p_limit of each kind: the oldest of those that wait, and the newest failures.
CREATE FUNCTION list_needs(p_credential text, p_limit integer) RETURNS SETOF need
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
    canaries text[] := ARRAY(SELECT name FROM canary_seat);
BEGIN
    -- `+ 0` keeps the planner off the index of all mail.
    RETURN QUERY SELECT it.* FROM (
        (SELECT 'question', count(*) OVER (), id FROM agent_org_handoff
         WHERE recipient = ANY (ARRAY(SELECT name FROM seat WHERE human AND NOT hidden))
             AND is_open AND NOT held ORDER BY id + 0 LIMIT p_limit)
        UNION ALL
        (SELECT 'held', count(*) OVER (), id FROM agent_org_handoff
         WHERE is_open AND held ORDER BY id + 0 LIMIT p_limit)
        UNION ALL
        (SELECT 'failure', count(*) OVER (), id FROM agent_org_handoff
         WHERE outcome = 'failed' AND NOT dismissed
             AND sender <> ALL (canaries) AND recipient <> ALL (canaries)
         ORDER BY closed_at DESC LIMIT p_limit)
    ) AS found (kind, total, id), request_need(kind, total, id, who) AS it;

    RETURN QUERY SELECT 'crash', count(*) OVER (), NULL::bigint, NULL, seat, ended_at, NULL,
            CASE WHEN exit_status < 0 THEN 'was killed by signal ' || -exit_status
                 ELSE 'exited with status ' || exit_status END, id
        FROM crashed_sessions() ORDER BY ended_at DESC LIMIT p_limit;

    RETURN QUERY SELECT 'parked', total, NULL::bigint, NULL, name, last.ended_at, NULL, trouble, last.id
        FROM (SELECT name, trouble, count(*) OVER () AS total FROM seat s
              WHERE is_parked(s) AND NOT (hidden OR retired OR paused)
                  AND (live_session(name)).last_read IS NULL
              ORDER BY name LIMIT p_limit) AS parked
        LEFT JOIN LATERAL (
            SELECT id, ended_at FROM session
            WHERE (seat, id) <= (name, 9223372036854775807) AND seat >= name AND ended_at IS NOT NULL
            ORDER BY seat DESC, id DESC LIMIT 1) AS last ON true;
END $$;

-- One failed request, or all that went wrong for one seat, or with two nulls everything.
-- Returns how many items of the list that removed.
CREATE FUNCTION dismiss(p_credential text, p_request bigint, p_seat text) RETURNS bigint
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    m agent_org_handoff;
    crashes bigint := 0;
    failures bigint;
    names text[];
BEGIN
    PERFORM identify_person(p_credential);
    IF p_request IS NOT NULL THEN
        SELECT * INTO m FROM agent_org_handoff WHERE id = p_request;
        IF m.outcome IS DISTINCT FROM 'failed' THEN
            PERFORM refuse('%s is not a failed request. See: cw status', p_request::text);
        END IF;
        p_seat := m.recipient;
    END IF;
    names := ARRAY(
        SELECT (lock_seat(name)).name FROM (
            SELECT p_seat WHERE p_seat IS NOT NULL
            UNION SELECT recipient FROM agent_org_handoff
                WHERE p_seat IS NULL AND outcome = 'failed' AND NOT dismissed
            UNION SELECT seat FROM crashed_sessions() WHERE p_seat IS NULL
            ORDER BY 1) AS troubled (name));
    IF p_request IS NULL THEN
        crashes := (SELECT count(*) FROM crashed_sessions() WHERE seat = ANY (names));
    END IF;

    UPDATE session SET dismissed = true
    WHERE seat = ANY (names) AND exit_status <> 0 AND NOT dismissed
        AND ended_at <= coalesce(m.closed_at, 'infinity');
    UPDATE agent_org_handoff SET dismissed = true
    WHERE recipient = ANY (names) AND outcome = 'failed' AND NOT dismissed
        AND coalesce(id = p_request, true);
    GET DIAGNOSTICS failures = ROW_COUNT;
    RETURN crashes + failures;
END $$;
