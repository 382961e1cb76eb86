-- Looking back at mail. Nothing here marks it read, and a seat gets the text of its own mail only.

-- One message in a list. Its text is null for a caller who may not read it.
CREATE TYPE mail_line AS (
    id bigint, kind text, sender text, recipient text, reply_to bigint, sent_at timestamptz,
    age double precision, state text, text text
);

-- With p_around, the text is cut from about the first match of that pattern.
CREATE FUNCTION as_line(m agent_org_handoff, who identity, p_around text DEFAULT NULL)
RETURNS mail_line LANGUAGE plpgsql AS $$
DECLARE
    shown mail := as_mail(m);
    start integer := greatest(regexp_instr(shown.body, p_around) - 20, 1);
BEGIN
    RETURN (m.id, m.kind, m.sender, m.recipient, m.reply_to, m.created_at, shown.age,
        CASE WHEN shown.state IS DISTINCT FROM 'open' THEN shown.state
             WHEN m.set_aside THEN 'deferred' WHEN m.reminded THEN 'reminded' WHEN NOT m.unread THEN 'read'
             WHEN m.acked_at IS NOT NULL THEN 'acked' ELSE 'sent' END,
        CASE WHEN who.owner OR m.sender = who.seat OR m.recipient = who.seat AND NOT m.held
            THEN CASE WHEN start > 1 THEN '…' ELSE '' END || substr(shown.body, start, 200) END);
END $$;

-- The newest mail below an id. A search goes back in steps, and this is where the next one starts.
CREATE FUNCTION mail_before(p_credential text, p_before bigint)
RETURNS TABLE (id bigint, age interval)
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT m.id, time_since(m.created_at) FROM agent_org_handoff m
        WHERE m.id < p_before ORDER BY m.id DESC LIMIT 1;
END $$;

-- Newest first, among the ids from p_first to p_last. A null filter lets everything through.
CREATE FUNCTION search_mail(
    p_credential text, p_first bigint, p_last bigint, p_limit integer, p_pattern text,
    p_sender text, p_recipient text, p_kind text, p_state text, p_since interval
) RETURNS SETOF mail_line LANGUAGE plpgsql /* caller: anyone, full scans */
SET plan_cache_mode = force_custom_plan SET enable_sort = off AS $$
DECLARE
    who identity := identify(p_credential);
    -- An announcement is listed once: as its copy for this reader, or else as the original.
    reader text := coalesce(p_recipient, CASE WHEN NOT who.owner THEN who.seat END);
    hidden text[] := ARRAY(SELECT name FROM canary_seat);
    cutoff timestamptz := clock_timestamp() - p_since;
    m agent_org_handoff;
BEGIN
    PERFORM refuse_unknown_seat(named) FROM unnest(ARRAY[p_sender, p_recipient]) AS named
    WHERE named <> 'wakebus' AND NOT EXISTS (SELECT FROM seat WHERE name = named);
    FOR m IN
        SELECT * FROM agent_org_handoff h
        WHERE id BETWEEN p_first AND p_last
            AND (who.owner OR sender = who.seat OR recipient = who.seat AND NOT held)
            AND (copy_of IS NULL OR recipient = reader)
            AND (p_sender IS NULL OR sender = p_sender)
            AND (p_recipient IS NULL OR recipient = p_recipient)
            AND (kind = p_kind OR p_kind IS NULL AND kind <> 'ack')
            AND (p_state IS NULL OR p_state = outcome OR p_state = 'open' AND is_open
                 OR p_state = 'held' AND held)
            AND (cutoff IS NULL OR created_at >= cutoff)
            AND sender <> ALL (hidden) AND recipient <> ALL (hidden)
            AND (p_pattern IS NULL OR coalesce(
                body, (SELECT body FROM agent_org_handoff WHERE id = h.copy_of)) ~ p_pattern)
        ORDER BY id DESC LIMIT p_limit
    LOOP
        RETURN NEXT as_line(m, who, p_pattern);
    END LOOP;
END $$;

-- The requests that m's recipient sent because of m. No index leads from a cause to them, so the
-- search ends once m has long been closed: an hour, and 1000 of that seat's messages, later.
CREATE FUNCTION requests_caused_by(m agent_org_handoff) RETURNS SETOF bigint LANGUAGE plpgsql AS $$
DECLARE
    later record;
    since_closing integer := 0;
BEGIN
    FOR later IN
        SELECT id, created_at, is_request(kind) AND m.id = ANY (causes) AS is_caused
        FROM agent_org_handoff
        WHERE (sender, id) > (m.recipient, m.id) AND sender <= m.recipient AND causes IS NOT NULL
        ORDER BY sender, id
    LOOP
        IF later.is_caused THEN
            RETURN NEXT later.id;
        ELSIF later.created_at > m.closed_at + interval '1 hour' THEN
            since_closing := since_closing + 1;
            EXIT WHEN since_closing > 1000;
        END IF;
    END LOOP;
END $$;

-- The replies to a message, with no parent, and then the requests that it led to, level by level.
CREATE FUNCTION mail_consequences(p_credential text, p_id bigint, p_limit integer)
RETURNS TABLE (parent bigint, line json)
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
    m agent_org_handoff;
    reached bigint[] := ARRAY[p_id];
    place integer := 0;
    child bigint;
BEGIN
    SELECT * INTO m FROM agent_org_handoff WHERE id = p_id;
    IF (as_line(m, who)).text IS NULL THEN
        PERFORM refuse('There is no mail %s that %s can read.', p_id::text, who.seat);
    END IF;
    RETURN QUERY SELECT NULL::bigint, to_json(as_line(r, who)) FROM agent_org_handoff r
        WHERE r.id = ANY (ARRAY(
            SELECT id FROM agent_org_handoff WHERE reply_to = p_id ORDER BY id + 0 DESC LIMIT p_limit))
        ORDER BY r.id;

    WHILE place < cardinality(reached) AND is_request(m.kind) LOOP
        place := place + 1;
        SELECT * INTO m FROM agent_org_handoff WHERE id = reached[place];
        FOR child IN SELECT * FROM requests_caused_by(m) LOOP
            CONTINUE WHEN child = ANY (reached);
            RETURN QUERY SELECT m.id, to_json(as_line(c, who)) FROM agent_org_handoff c
                WHERE c.id = child;
            reached := reached || child;
            IF cardinality(reached) > p_limit THEN
                RETURN;
            END IF;
        END LOOP;
    END LOOP;
END $$;
