-- Promises. Each ends in a write of its key, by anyone, or in KEY.error. Both wake the watchers.

CREATE FUNCTION add_promise(p_key text, p_seat text, p_request bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM check_key(p_key);
    IF p_key LIKE '%.error' THEN
        PERFORM refuse('%s is where a broken promise is reported, so it cannot be promised.', p_key);
    END IF;
    PERFORM check_key_fits(p_key);
    INSERT INTO board_promise (key, seat, request, work_began_at, serves)
    SELECT p_key, p_seat, p_request,
        coalesce(CASE WHEN p_request IS NULL THEN live.turn_began_at END, clock_timestamp()),
        CASE WHEN p_request IS NULL THEN requests_in_hand(live) ELSE ARRAY[p_request] END
    FROM live_session(p_seat) AS live
    WHERE NOT EXISTS (
        SELECT FROM board_promise
        WHERE key = p_key AND seat = p_seat AND request IS NOT DISTINCT FROM p_request);
    -- The watchers may be waiting from now on, which stops their reminders.
    PERFORM ring_clock(seat) FROM board_watch WHERE key = p_key;
END $$;

CREATE FUNCTION board_add_promise(p_credential text, p_key text) RETURNS board_entry
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_and_lock(p_credential);
BEGIN
    IF who.session IS NULL AND NOT who.human THEN
        PERFORM refuse('A promise needs a session, whose end shows whether it was kept. '
                       'Run: cw connect %s -- COMMAND', who.seat);
    END IF;
    PERFORM add_promise(p_key, who.seat, NULL);
    RETURN entry_of(p_key);
END $$;

CREATE FUNCTION promise_for_request(p_request bigint, p_seat text, p_key text) RETURNS void
LANGUAGE sql AS $$
    SELECT add_promise(p_key, p_seat, p_request);
    SELECT tell(p_seat, 'report', p_request, format(
        'The request %s is to produce the key %s. Before you reply, write it with the board_set '
        'tool or `cw board set %2$s TEXT`.', p_request, p_key), true);
$$;

-- The promiser is not woken by its own error. One that watches its own key could crash in a loop.
CREATE FUNCTION break_promise(p board_promise, p_why text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_key(p.key);
    DELETE FROM board_promise WHERE id = p.id;
    IF FOUND THEN
        PERFORM write_key(
            p.key || '.error', format('%s promised %s and did not write it. %s', p.seat, p.key, p_why),
            'wakebus', p.seat, false);
    END IF;
END $$;

-- Without p_of_requests, a promise that came with an open request shares that request's fate.
CREATE FUNCTION break_promises(p_seat text, p_why text, p_of_requests boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    p board_promise;
BEGIN
    FOR p IN
        SELECT * FROM board_promise WHERE seat = p_seat AND (p_of_requests OR request IS NULL)
        ORDER BY key
    LOOP
        PERFORM break_promise(p, rtrim(p_why || ' ' || where_is_log(p_seat)));
    END LOOP;
END $$;

-- An agent may reply first and write afterwards, so it has until its session ends.
CREATE FUNCTION close_promise(m agent_org_handoff, p_outcome text, p_failure text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    p board_promise;
BEGIN
    SELECT * INTO p FROM board_promise WHERE key = m.produces AND request = m.id;
    IF NOT FOUND THEN
        RETURN;
    ELSIF p_outcome = 'answered' AND NOT (SELECT human FROM seat WHERE name = p.seat) THEN
        UPDATE board_promise SET request = NULL WHERE id = p.id;
        PERFORM ring_clock(p.seat);
    ELSE
        PERFORM break_promise(p, CASE WHEN p_outcome = 'failed' THEN p_failure
            ELSE format('The %s %s was %s.', m.kind, m.id, p_outcome) END);
    END IF;
END $$;

-- Every listener does this with its own heartbeat. By then it has been connected for a whole
-- interval, so after an outage of the database the others have had time to come back.
CREATE FUNCTION break_promises_of_lost_hosts() RETURNS void LANGUAGE sql AS $$
    SELECT break_promises(s.name, format('Its host %s is lost: nothing was heard from it for %s.',
                                         h.name, spell_duration(time_since(h.heartbeat_at))), true)
    FROM host h JOIN seat s ON s.host = h.name
    WHERE NOT (h.sleeps OR h.down OR s.human) AND time_since(h.heartbeat_at) > host_silence_limit()
        AND s.name = ANY (ARRAY(SELECT seat FROM board_promise))
$$;
