-- Reading mail, which is its receipt.

CREATE FUNCTION as_mail(m agent_org_handoff) RETURNS mail LANGUAGE plpgsql AS $$
BEGIN
    IF m.copy_of IS NOT NULL THEN
        m.body := (SELECT body FROM agent_org_handoff WHERE id = m.copy_of);
    END IF;
    RETURN (
        m.id, m.kind, m.sender, m.recipient, m.body, m.reply_to, m.created_at,
        date_part('epoch', clock_timestamp() - m.created_at),
        m.sender <> 'wakebus' AND coalesce((SELECT human FROM seat WHERE name = m.sender), false),
        m.unread AND m.read_at IS NOT NULL,
        CASE WHEN m.held THEN 'held' WHEN m.is_open THEN 'open' ELSE m.outcome END);
END $$;

-- The caller holds the reader's seat lock.
CREATE FUNCTION mark_read(who identity, p_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    batch record;
    s seat;
BEGIN
    WITH taken AS (
        UPDATE agent_org_handoff m
        SET unread = false, read_at = clock_timestamp(),
            wake_at = CASE WHEN is_open THEN wake_at END
        WHERE id = ANY (p_ids) AND unread IS TRUE AND recipient = who.seat
        RETURNING id, depth, quiet, kind = 'report' AND NOT quiet AND sender <> 'wakebus' AS afresh,
            kind IN ('answer', 'failure') OR NOT quiet AND kind <> 'report' AS waking,
            requests_behind(m) AS causes
    )
    SELECT array_agg(id) FILTER (WHERE waking) AS waking,
        bool_or(NOT quiet) AS heeded,
        (array_agg(depth ORDER BY id DESC) FILTER (WHERE waking AND depth >= 0 OR afresh))[1] AS depth,
        bool_or(waking AND depth >= 0) AS has_level,
        (SELECT array_agg(DISTINCT cause) FROM taken, unnest(causes) AS cause WHERE waking) AS causes
    INTO batch FROM taken;
    IF batch.waking IS NULL AND batch.heeded IS NOT TRUE THEN
        RETURN;
    END IF;

    PERFORM record_read(who, batch.waking, batch.heeded);
    UPDATE seat
    SET depth = coalesce(batch.depth, depth),
        causes = CASE WHEN batch.has_level THEN batch.causes ELSE causes END
    WHERE name = who.seat RETURNING * INTO s;
    PERFORM start_reminders(s);
    IF s.news OR s.clock_stopped_at IS NOT NULL AND NOT s.human THEN
        PERFORM ring('mail', s.host, s.name);
    END IF;
END $$;

-- One page of unread mail, oldest first. When not all fits, mail that needs action gets the room.
CREATE FUNCTION inbox(
    p_credential text, p_limit integer DEFAULT 1000, p_bytes integer DEFAULT 16777216,
    p_peek boolean DEFAULT false
) RETURNS SETOF mail LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := CASE WHEN p_peek THEN identify(p_credential)
                         ELSE identify_and_lock(p_credential) END;
    page bigint[];
BEGIN
    IF (p_limit BETWEEN 1 AND 1000 AND p_bytes BETWEEN 1 AND 16777216) IS NOT TRUE THEN
        PERFORM refuse('An inbox page holds 1 to 1000 messages and at most 16 MiB.');
    END IF;
    SELECT array_agg(id) INTO page FROM (
        SELECT id, row_number() OVER queue AS place, sum(size) OVER queue AS total FROM (
            SELECT m.id, m.quiet, coalesce(octet_length(m.body), (
                SELECT octet_length(body) FROM agent_org_handoff WHERE id = m.copy_of)) AS size
            FROM agent_org_handoff m WHERE m.recipient = who.seat AND m.unread
            ORDER BY m.quiet, m.id LIMIT p_limit
        ) AS first_unread
        WINDOW queue AS (ORDER BY quiet, id)
    ) AS sized WHERE place = 1 OR total <= p_bytes;

    RETURN QUERY SELECT shown.* FROM agent_org_handoff m, as_mail(m) AS shown
        WHERE m.id = ANY (page) ORDER BY m.id;
    IF page IS NULL THEN
        PERFORM note_activity(who);
    ELSIF NOT p_peek THEN
        PERFORM mark_read(who, page);
    END IF;
END $$;

-- The receipt for mail that was peeked at. Returns the ids of those that were still unread.
CREATE FUNCTION take_mail(p_credential text, p_ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_and_lock(p_credential);
    taken bigint[] := ARRAY(
        SELECT id FROM agent_org_handoff
        WHERE id = ANY (p_ids) AND unread IS TRUE AND recipient = who.seat);
BEGIN
    PERFORM mark_read(who, taken);
    RETURN taken;
END $$;

CREATE FUNCTION has_unread(p_credential text) RETURNS boolean
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
BEGIN
    RETURN EXISTS (SELECT FROM agent_org_handoff WHERE recipient = who.seat AND unread);
END $$;

CREATE FUNCTION events_of(m agent_org_handoff) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT json_agg(json_build_object('event', event, 'at', at, 'mail', mail) ORDER BY at)
        FROM (
            SELECT 'sent', m.created_at, NULL::bigint
            UNION ALL SELECT 'read', m.read_at, NULL WHERE m.read_at IS NOT NULL
            UNION ALL SELECT 'cancelled', m.closed_at, NULL WHERE m.outcome = 'cancelled'
            UNION ALL
            SELECT CASE WHEN how = 'boot' THEN 'booted' ELSE 'nudged' END, at, NULL FROM wake
            WHERE seat = m.recipient AND at > m.created_at AND NOT m.quiet AND NOT m.held
                AND at <= CASE WHEN m.unread THEN 'infinity'
                               ELSE coalesce(m.read_at, m.closed_at, m.created_at) END
            UNION ALL
            SELECT CASE kind WHEN 'ack' THEN 'acked' WHEN 'reminder' THEN 'reminded'
                             WHEN 'answer' THEN 'answered' ELSE 'failed' END, created_at, id
            FROM agent_org_handoff
            WHERE reply_to = m.id AND (
                kind IN ('ack', 'answer') OR kind = 'reminder' AND NOT quiet
                OR kind = 'failure' AND m.outcome <> 'cancelled')
        ) AS events (event, at, mail));
END $$;

CREATE TYPE shown_mail AS (
    id bigint, kind text, sender text, recipient text, body text, reply_to bigint,
    sent_at timestamptz, age double precision, from_human boolean, again boolean, state text,
    events json
);

-- A seat sees the mail that it sent or was sent. An operator sees all of it.
CREATE FUNCTION show_mail(p_credential text, p_id bigint) RETURNS SETOF shown_mail
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_and_lock(p_credential);
    m agent_org_handoff;
    shown mail;
BEGIN
    SELECT * INTO m FROM agent_org_handoff
    WHERE id = p_id AND (who.owner OR sender = who.seat OR recipient = who.seat AND NOT held);
    IF NOT FOUND THEN
        PERFORM refuse('There is no mail %s that %s can read.', p_id::text, who.seat);
    END IF;
    shown := as_mail(m);
    IF m.unread AND m.recipient = who.seat THEN
        PERFORM mark_read(who, ARRAY[p_id]);
        SELECT * INTO m FROM agent_org_handoff WHERE id = p_id;
    END IF;
    RETURN QUERY SELECT shown.*, events_of(m);
END $$;
