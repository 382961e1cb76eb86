-- Seats that all wait on each other, so that nothing will ever wake one of them.
-- The search is STABLE, and so sees one moment of the whole team.

-- What a seat that can do nothing by itself waits for. No rows: it can act, or will be woken.
CREATE FUNCTION stalled_on(p_seat text) RETURNS TABLE (target text, what text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    awaited bigint[] := ARRAY(
        SELECT request FROM waiter WHERE seat = p_seat AND is_held(waiter_locks(), id));
BEGIN
    IF (SELECT human OR paused OR retired FROM seat WHERE name = p_seat) THEN
        RETURN;
    ELSIF awaited <> '{}' THEN
        -- It reads no mail while it is blocked, so only these answers can move it.
        RETURN QUERY SELECT recipient, kind || ' ' || id FROM agent_org_handoff
            WHERE id = ANY (awaited) AND outcome IS NULL AND NOT held;
    ELSIF NOT (
        EXISTS (SELECT FROM session WHERE seat = p_seat AND ended_at IS NULL AND busy IS NOT FALSE)
        OR EXISTS (SELECT FROM agent_org_handoff m WHERE recipient = p_seat AND is_waking(m))
        OR EXISTS (SELECT FROM agent_org_handoff WHERE recipient = p_seat AND wake_at IS NOT NULL)
        -- A person can move it, by adding to a budget or by deciding.
        OR EXISTS (SELECT FROM agent_org_handoff WHERE recipient = p_seat AND set_aside)
        OR EXISTS (SELECT FROM approval WHERE seat = p_seat AND state = 'pending'))
    THEN
        RETURN QUERY
            SELECT CASE WHEN held THEN 'operator' ELSE recipient END, kind || ' ' || id
            FROM agent_org_handoff WHERE sender = p_seat AND is_open
            UNION ALL
            SELECT p.seat, format('promise %s of the key %s', p.id, p.key)
            FROM board_watch w JOIN board_promise p USING (key)
            WHERE w.seat = p_seat AND p.seat <> p_seat;
    END IF;
END $$;

-- All null unless the seat is on a cycle, and every seat that it waits on, however indirectly, is
-- stalled too. One that can still act may yet wake the rest.
CREATE FUNCTION deadlock_of(p_seat text, OUT cycle text, OUT seats text[], OUT waits text[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    reached text[] := ARRAY[p_seat];
    paths text[] := ARRAY[p_seat];
    found_waits text[] := '{}';
    found_cycle text;
    place integer := 0;
    wait record;
BEGIN
    WHILE place < cardinality(reached) LOOP
        place := place + 1;
        FOR wait IN SELECT * FROM stalled_on(reached[place]) LOOP
            found_waits := found_waits
                || format('%s waits for %s (%s)', reached[place], wait.target, wait.what);
            IF wait.target = p_seat THEN
                found_cycle := coalesce(found_cycle, paths[place] || ' -> ' || p_seat);
            ELSIF wait.target <> ALL (reached) THEN
                reached := reached || wait.target;
                paths := paths || (paths[place] || ' -> ' || wait.target);
            END IF;
        END LOOP;
        IF NOT FOUND THEN
            RETURN;
        END IF;
    END LOOP;
    IF found_cycle IS NOT NULL THEN
        SELECT found_cycle, reached, array_agg(one ORDER BY one) INTO cycle, seats, waits
        FROM unnest(found_waits) AS one;
    END IF;
END $$;

-- Tells the seats and the operator, once for the same waits.
CREATE FUNCTION alert_about_deadlock(p_seat text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    stuck record := deadlock_of(p_seat);
    v_key text := 'deadlock ' || encode(sha256(convert_to(stuck.waits::text, 'UTF8')), 'hex');
    v_text text;
BEGIN
    IF stuck.cycle IS NULL THEN
        RETURN;
    END IF;
    v_text := format('Deadlock: %s. Nothing will wake these seats: %s%s.', stuck.cycle,
                     array_to_string(stuck.waits[:10], '; '),
                     CASE WHEN cardinality(stuck.waits) > 10 THEN '; and more' END);
    INSERT INTO agent_org_handoff (sender, recipient, kind, body, idempotency_key)
    VALUES ('wakebus', 'operator', 'alert',
            v_text || ' They have been told. To end a wait yourself, run `cw cancel ID` or '
            '`cw board set KEY.error REASON`.', v_key)
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
        -- An alert about a request ends a blocking wait for it: see take_answer.
        INSERT INTO agent_org_handoff (sender, recipient, kind, depth, body, reply_to)
        SELECT 'wakebus', name, 'alert', NULL,
            v_text || ' Read your inbox. Then answer or write what you owe, even if only to say '
            'that you cannot, or cancel what you asked for.',
            (SELECT min(request) FROM waiter WHERE seat = name AND is_held(waiter_locks(), id))
        FROM unnest(stuck.seats) AS name;
    END IF;
END $$;
