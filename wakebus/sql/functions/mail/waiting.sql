-- Blocking waits for an answer. They need a connection of their own, not a transaction pooler's.

CREATE FUNCTION is_blocked(p_seat text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM waiter WHERE seat = p_seat AND is_held(waiter_locks(), id));
END $$;

-- The cycle that a wait by p_seat on p_target would close. A person can always answer from
-- another terminal, so no cycle runs through a human seat.
CREATE FUNCTION wait_cycle(p_seat text, p_target text) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        WITH RECURSIVE chain (seat, path) AS (
            SELECT p_target, ARRAY[p_seat, p_target]
            UNION ALL
            SELECT m.recipient, chain.path || m.recipient
            FROM chain
            JOIN seat s ON s.name = chain.seat AND NOT s.human
            JOIN waiter w ON w.seat = chain.seat AND is_held(waiter_locks(), w.id)
            JOIN agent_org_handoff m ON m.id = w.request AND m.outcome IS NULL
            WHERE chain.seat <> p_seat AND m.recipient <> ALL (chain.path[2:])
        )
        SELECT path FROM chain WHERE seat = p_seat LIMIT 1);
END $$;

-- Refuses a client that would hold its connection for long, when the server has few left. The rest
-- are for listeners, supervisors, sessions and the operator.
CREATE FUNCTION check_connection_room(p_what text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    wanted integer := 20 + 3 * (SELECT coalesce(sum(max_sessions), 16) FROM host);
    room record;
BEGIN
    SELECT allowed, used INTO room FROM (
        SELECT current_setting('max_connections')::integer
                - current_setting('superuser_reserved_connections')::integer
                - coalesce(current_setting('reserved_connections', true)::integer, 0),
            (SELECT sum(numbackends) FROM pg_stat_database)
        UNION ALL
        SELECT datconnlimit, pg_stat_get_db_numbackends(oid) FROM pg_database
        WHERE datname = current_database() AND datconnlimit >= 0
        UNION ALL
        SELECT rolconnlimit, (SELECT count(*) FROM pg_stat_activity WHERE usename = session_user)
        FROM pg_roles WHERE rolname = session_user AND rolconnlimit >= 0
    ) AS limits (allowed, used) WHERE allowed - used < least(wanted, allowed / 3) LIMIT 1;
    IF FOUND THEN
        PERFORM refuse('%s was refused, because %s of the database''s %s connections are in use and '
                       'the bus needs the rest. Try again when other waits or workers have ended.',
                       p_what, room.used::text, room.allowed::text);
    END IF;
END $$;

-- The wait lasts until its connection closes.
CREATE FUNCTION begin_wait(p_credential text, p_id bigint) RETURNS void
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
    m agent_org_handoff;
    cycle text[];
    v_id integer;
BEGIN
    SELECT * INTO m FROM agent_org_handoff
    WHERE id = p_id AND sender = who.seat AND is_request(kind);
    IF NOT FOUND THEN
        PERFORM refuse('%s is not a request that %s sent, so no answer will come.',
                       p_id::text, who.seat);
    END IF;
    PERFORM check_connection_room('This wait') WHERE m.is_open;
    IF m.is_open AND NOT who.human THEN
        -- One at a time, or two waits could each miss the other.
        PERFORM pg_advisory_xact_lock(waiter_locks(), 0);
        cycle := wait_cycle(who.seat, m.recipient);
        IF cycle IS NOT NULL THEN
            PERFORM refuse('This wait would deadlock: %s. Answer first, or ask without waiting.',
                           array_to_string(cycle, ' -> '));
        END IF;
        -- A blocked session leaves its place under the cap to another.
        PERFORM ring('mail', host, name) FROM seat WHERE name = who.seat;
    END IF;

    DELETE FROM waiter WHERE seat = who.seat AND NOT is_held(waiter_locks(), id);
    INSERT INTO waiter (seat, request) VALUES (who.seat, p_id) RETURNING id INTO v_id;
    PERFORM pg_advisory_lock(waiter_locks(), v_id);
END $$;

-- The oldest unread answer or failure, else the latest, else the request itself if cancelled.
CREATE FUNCTION take_answer(p_credential text, p_id bigint) RETURNS SETOF mail
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
    m agent_org_handoff;
    answer agent_org_handoff;
BEGIN
    SELECT * INTO m FROM agent_org_handoff WHERE id = p_id AND sender = who.seat;
    IF m.outcome IS NULL THEN
        PERFORM refuse('%s', body) FROM agent_org_handoff
        WHERE reply_to = p_id AND kind = 'alert' AND recipient = who.seat AND unread;
        RETURN;
    END IF;
    who := identify_and_lock(p_credential);
    SELECT * INTO answer FROM agent_org_handoff
    WHERE reply_to = p_id AND kind IN ('answer', 'failure')
        AND (kind = 'failure') = (m.outcome <> 'answered')
    ORDER BY CASE WHEN unread THEN id END, id DESC LIMIT 1;
    IF FOUND THEN
        RETURN NEXT as_mail(answer);
        PERFORM mark_read(who, ARRAY[answer.id]);
    ELSE
        RETURN NEXT as_mail(m);
    END IF;
END $$;
