-- The life of a request after it is sent: its notices, and the three ways that it closes.
-- The caller holds the lock of the request's recipient.

CREATE FUNCTION tell(
    p_seat text, p_kind text, p_about bigint, p_text text, p_quiet boolean DEFAULT false
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO agent_org_handoff (sender, recipient, kind, body, reply_to, quiet)
    VALUES ('wakebus', p_seat, p_kind, p_text, p_about, p_quiet);
END $$;

CREATE FUNCTION tell_operator(p_text text) RETURNS void
LANGUAGE sql /* caller: listener */ AS $$
    SELECT tell('operator', 'alert', NULL, p_text)
$$;

CREATE FUNCTION tell_askers(p_seat text, p_text text) RETURNS void LANGUAGE sql AS $$
    SELECT tell(sender, 'report', id, p_text) FROM agent_org_handoff
    WHERE recipient = p_seat AND is_open AND NOT held
$$;

-- Waking mail that brings a request back to its recipient.
CREATE FUNCTION bring_back(m agent_org_handoff, p_kind text, p_why text) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO agent_org_handoff (sender, recipient, kind, body, reply_to, depth, causes)
    VALUES ('wakebus', m.recipient, p_kind,
            format('%s Read it with `cw show %s` and answer it with `cw reply %2$s TEXT`.',
                   p_why, m.id),
            m.id, m.depth, ARRAY[m.id])
$$;

-- Closes the request. With a body, its asker gets that as the answer or failure: returns its id.
CREATE FUNCTION close_request(
    m agent_org_handoff, p_outcome text, p_author text, p_body text, p_session bigint DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    awaited boolean;
    v_id bigint;
BEGIN
    UPDATE agent_org_handoff
    SET outcome = p_outcome, closed_at = clock_timestamp(), unread = false, held = false,
        set_aside = false, remind_at = NULL, reminder_waits_for = NULL, wake_at = NULL
    WHERE id = m.id;
    -- IS TRUE keeps the planner from using the inbox's index, which is slow here.
    UPDATE agent_org_handoff SET unread = false, set_aside = false
    WHERE reply_to = m.id AND recipient = m.recipient AND is_recall(kind)
        AND (unread AND NOT quiet OR set_aside) IS TRUE;
    IF FOUND OR m.unread AND p_outcome <> 'answered' THEN
        PERFORM forget_wake(m.recipient);
    END IF;
    IF p_outcome <> 'answered' THEN
        PERFORM withdraw_approvals(m.recipient, m.id), drop_set_aside(m);
    END IF;
    IF m.wake_at IS NOT NULL OR p_outcome <> 'answered' THEN
        PERFORM ring('mail', host, name) FROM seat WHERE name = m.recipient;
    END IF;

    IF m.produces IS NOT NULL THEN
        PERFORM close_promise(m, p_outcome, p_body);
    END IF;

    IF p_body IS NULL AND p_outcome = 'cancelled' THEN
        PERFORM ring('mail', host, name) FROM seat WHERE name = m.sender;
        RETURN NULL;
    END IF;
    -- A blocking wait gets a second to take the answer, before it wakes the seat as usual.
    awaited := EXISTS (
        SELECT FROM waiter WHERE seat = m.sender AND request = m.id AND is_held(waiter_locks(), id));
    INSERT INTO agent_org_handoff (
        sender, recipient, kind, body, reply_to, session, causes, serves, quiet, wake_at, depth)
    VALUES (
        p_author, m.sender, CASE p_outcome WHEN 'answered' THEN 'answer' ELSE 'failure' END,
        p_body, m.id, p_session, m.causes, m.serves, awaited,
        CASE WHEN awaited THEN clock_timestamp() + interval '1 second' END,
        CASE WHEN (SELECT human FROM seat WHERE name = p_author) THEN 0 ELSE m.depth - 1 END)
    RETURNING id INTO v_id;
    RETURN v_id;
END $$;

CREATE FUNCTION fail_request(m agent_org_handoff, p_why text) RETURNS void LANGUAGE sql AS $$
    SELECT close_request(m, 'failed', 'wakebus', format('The %s %s failed: %s', m.kind, m.id, p_why))
$$;

-- Called just before the request closes, while a turn that works on it can still be recognised.
CREATE FUNCTION tell_to_stop(m agent_org_handoff, p_why text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    notice text := format('Stop working on the %s %s: %s', m.kind, m.id, p_why);
BEGIN
    PERFORM interrupt_work_on(m.recipient, ARRAY[m.id], notice);
    IF m.read_at IS NOT NULL THEN
        PERFORM tell(m.recipient, 'report', m.id, notice);
        -- Answers that it asked for on the way are no longer worth a turn.
        UPDATE agent_org_handoff other SET quiet = true
        WHERE recipient = m.recipient AND is_waking(other) AND NOT is_request(kind)
            AND NOT is_recall(kind) AND m.id = ANY (causes)
            AND open_among(coalesce(serves, causes)) <@ ARRAY[m.id];
        PERFORM forget_wake(m.recipient) WHERE FOUND;
    END IF;
END $$;

-- Cancels a request and those that it led to, and returns their ids. One that another open
-- request also led to is kept.
CREATE FUNCTION cancel(p_credential text, p_id bigint) RETURNS bigint[]
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
    m agent_org_handoff;
    reached bigint[] := ARRAY[p_id];
    cancelled bigint[] := '{}';
    led_to bigint[] := '{}';
    children bigint[];
    ended_a_deferral boolean := false;
    place integer := 0;
BEGIN
    SELECT * INTO m FROM agent_org_handoff
    WHERE id = p_id AND is_request(kind) AND (who.owner OR sender = who.seat);
    IF NOT FOUND THEN
        PERFORM refuse('%s is not a request that %s can cancel.', p_id::text, who.seat);
    END IF;

    WHILE place < cardinality(reached) LOOP
        place := place + 1;
        PERFORM lock_seat(recipient) FROM agent_org_handoff WHERE id = reached[place];
        SELECT * INTO m FROM agent_org_handoff WHERE id = reached[place];
        IF m.is_open THEN
            PERFORM tell_to_stop(m, 'it was cancelled.');
            PERFORM close_request(m, 'cancelled', 'wakebus', CASE
                WHEN m.id = p_id AND m.sender <> who.seat
                THEN format('The %s %s was cancelled by %s.', m.kind, m.id, who.seat) END);
            cancelled := cancelled || m.id;
        ELSE
            ended_a_deferral := drop_set_aside(m) OR ended_a_deferral;
        END IF;
        children := ARRAY(
            SELECT c.id FROM agent_org_handoff c
            WHERE c.sender = m.recipient AND c.id > m.id AND c.causes IS NOT NULL
                AND m.id = ANY (c.causes) AND is_request(c.kind));
        led_to := led_to || children;
        reached := reached || ARRAY(
            SELECT id FROM agent_org_handoff
            WHERE id = ANY (children) AND id <> ALL (reached) AND open_among(causes) = '{}' ORDER BY id);
    END LOOP;

    IF NOT led_to <@ reached THEN
        ended_a_deferral := remove_budgets(reached) OR ended_a_deferral;
    END IF;
    IF cancelled = '{}' AND NOT ended_a_deferral THEN
        PERFORM refuse('The %s %s is already %s.', kind, id::text, outcome)
        FROM agent_org_handoff WHERE id = p_id AND outcome <> 'cancelled';
    END IF;
    RETURN cancelled;
END $$;

-- Lets requests that the nesting cap held go on, at the first level. NULL means all of them.
CREATE FUNCTION release_held(p_credential text, p_id bigint) RETURNS bigint[]
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    m record;
    released bigint[] := '{}';
BEGIN
    PERFORM identify_operator(p_credential);
    FOR m IN
        SELECT id, recipient FROM agent_org_handoff
        WHERE is_open AND held AND (p_id IS NULL OR id = p_id) ORDER BY recipient, id
    LOOP
        PERFORM ring('mail', (lock_seat(m.recipient)).host, m.recipient);
        UPDATE agent_org_handoff SET held = false, unread = true, seen = false, depth = 1
        WHERE id = m.id AND held;
        released := released || m.id;
    END LOOP;
    IF p_id IS NOT NULL AND released = '{}' THEN
        PERFORM refuse('%s is not a held request. See: cw status', p_id::text);
    END IF;
    RETURN released;
END $$;
