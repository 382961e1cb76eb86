-- The mail that a person has not been paged about. wakebus/sessions/pages calls these.

-- A question, its reminder or a failure comes with the item that it is about.
CREATE FUNCTION mail_to_page(p_credential text, p_ids bigint[])
RETURNS TABLE (id bigint, kind text, sender text, body text, reply_to bigint, item json)
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_person(p_credential);
BEGIN
    RETURN QUERY SELECT m.id, m.kind, m.sender, left(m.body, 10000), m.reply_to, to_json(CASE
            WHEN m.is_open THEN request_need('question', 1, m.id, who)
            WHEN is_recall(m.kind) THEN request_need('question', 1, m.reply_to, who)
            WHEN m.kind = 'failure' AND (
                SELECT outcome FROM agent_org_handoff r WHERE r.id = m.reply_to) = 'failed'
                THEN request_need('failure', 1, m.reply_to, who) END)
        FROM agent_org_handoff m
        WHERE m.id = ANY (p_ids) AND (m.recipient = who.seat AND NOT m.held) IS TRUE
        ORDER BY array_position(p_ids, m.id);
END $$;

-- Those that hold work up come first.
CREATE FUNCTION unpaged_ids(p_credential text) RETURNS SETOF bigint
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_person(p_credential);
BEGIN
    RETURN QUERY SELECT id FROM agent_org_handoff m
        WHERE recipient = who.seat AND is_waking(m) AND NOT paged
        ORDER BY (is_open OR kind = 'approval') DESC, kind = 'answer', id;
END $$;

CREATE FUNCTION mark_paged(p_credential text, p_ids bigint[]) RETURNS void
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_person(p_credential);
BEGIN
    PERFORM identify_and_lock(p_credential);
    UPDATE agent_org_handoff SET paged = true
    WHERE id = ANY (p_ids) AND (recipient = who.seat) IS TRUE;
    -- Mail that joined this page needs no wake of its own.
    PERFORM set_news(who.seat, false) WHERE NOT EXISTS (SELECT FROM unpaged_ids(p_credential));
END $$;

-- The wake as it would be now that a burst has ended.
CREATE FUNCTION current_wake_text(p_credential text) RETURNS text
LANGUAGE sql /* caller: anyone */ AS $$
    SELECT wake_text((identify_person(p_credential)).seat, false)
$$;
