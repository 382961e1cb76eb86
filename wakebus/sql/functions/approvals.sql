-- Tool calls that need a person's permission. An approval works like mail: the agent is refused
-- for now and ends its turn, and the decision wakes it.
--
--   pending -> once -> used        `cw approve`, and then the call is made
--           -> always -> revoked   `cw approve --always`
--           -> denied
--   pending, once -> withdrawn     the requests that it served failed or were cancelled
--
-- Whoever changes an approval holds its seat's lock.

CREATE FUNCTION ask_permission(
    p_credential text, p_tool text, p_input text, p_summary text, OUT allowed boolean, OUT text text
) LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    live session := identify_session(p_credential);
    in_hand bigint[] := open_among(requests_in_hand(live));
    a approval;
BEGIN
    allowed := false;
    IF octet_length(p_input) > 262144 OR length(p_tool) > 200 THEN
        text := 'This call needs permission, and is too large to show to a person. Split it up.';
        RETURN;
    END IF;
    SELECT * INTO a FROM approval
    WHERE seat = live.seat AND state IN ('pending', 'once', 'always')
        AND (tool, input) = (p_tool, p_input) LIMIT 1;
    IF a.state IN ('once', 'always') THEN
        UPDATE approval SET state = 'used' WHERE id = a.id AND state = 'once';
        SELECT true, format('Allowed by %s (approval %s).', a.decided_by, a.id) INTO allowed, text;
        RETURN;
    ELSIF a.state = 'pending' THEN
        UPDATE approval SET serves = ARRAY(SELECT DISTINCT unnest(serves || in_hand)) WHERE id = a.id;
    ELSE
        text := reason_not_to_ask(live.seat, p_tool, p_input, in_hand);
        IF text IS NOT NULL THEN
            RETURN;
        ELSIF (SELECT count(*) FROM approval WHERE seat = live.seat AND state = 'pending') >= 5 THEN
            UPDATE approval SET holds_back = ARRAY(SELECT DISTINCT unnest(holds_back || in_hand))
            WHERE seat = live.seat AND state = 'pending';
            PERFORM ring_clock(live.seat);
            text := 'This call has not run: it needs permission, and 5 of your calls already wait for '
                    'a person. End your turn. Their decisions will wake you.';
            RETURN;
        END IF;
        INSERT INTO approval (seat, session, tool, input, serves)
        VALUES (live.seat, live.id, p_tool, p_input, in_hand) RETURNING * INTO a;
        PERFORM tell('operator', 'approval', in_hand[1], format(
            E'%s asks to use %s%s:\n%s\nSee all of it with `cw approvals`. Then run '
            '`cw approve %s` or `cw deny %5$s REASON`.', a.seat, to_json(p_tool),
            ', for request ' || nullif(array_to_string(in_hand, ', '), ''), left(p_summary, 2000), a.id));
    END IF;
    PERFORM ring_clock(live.seat);
    text := format(
        'This call has not run: it needs permission, and a person has been asked (approval %s). Do '
        'not retry it or work around it. Do other work or end your turn, without replying to the '
        'request. The decision will wake you.', a.id);
END $$;

-- Keeps an agent in a loop from flooding the operator.
CREATE FUNCTION reason_not_to_ask(p_seat text, p_tool text, p_input text, p_in_hand bigint[])
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    denial approval;
BEGIN
    SELECT * INTO denial FROM approval
    WHERE seat = p_seat AND asked_at > now() - interval '7 days' AND state = 'denied'
        AND (tool, input) = (p_tool, p_input)
        AND (serves && p_in_hand OR p_in_hand = '{}' AND decided_at > now() - interval '1 hour')
    ORDER BY asked_at DESC LIMIT 1;
    RETURN CASE
        WHEN FOUND THEN format('%s has denied this call (approval %s). Do not try it again. %s',
                               denial.decided_by, denial.id, denial.reason)
        WHEN (SELECT count(*) FROM approval WHERE seat = p_seat AND state = 'withdrawn'
                  AND asked_at > now() - interval '1 hour') >= 20
            THEN 'This call has not run: it needs permission, and you have asked too often this hour.'
    END;
END $$;

-- One of the seat's approvals no longer waits, so requests that found no room can ask again.
CREATE FUNCTION recall_held_back(a approval) RETURNS void LANGUAGE sql AS $$
    SELECT bring_back(m, 'timer', format(
        'There is room now to ask for the permission that %s needs: make the call again.', m.id))
    FROM agent_org_handoff m WHERE id = ANY (a.holds_back) AND (is_open AND id <> ALL (a.serves)) IS TRUE;
    UPDATE approval SET holds_back = '{}' WHERE seat = a.seat AND state = 'pending' OR id = a.id;
$$;

-- p_state is once, always or denied.
CREATE FUNCTION decide_approval(p_credential text, p_id bigint, p_state text, p_reason text)
RETURNS void LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_person(p_credential);
    a approval;
    still_open bigint[];
BEGIN
    IF (p_state IN ('once', 'always', 'denied')) IS NOT TRUE THEN
        PERFORM refuse('A decision is once, always or denied.');
    ELSIF length(p_reason) > 10000 THEN
        PERFORM refuse('A reason has up to 10,000 characters.');
    END IF;
    PERFORM lock_seat(seat) FROM approval WHERE id = p_id;
    UPDATE approval SET state = p_state, decided_by = who.seat, decided_at = clock_timestamp(),
        reason = nullif(p_reason, '')
    WHERE id = p_id AND state = 'pending' RETURNING * INTO a;
    IF NOT FOUND THEN
        PERFORM refuse('Approval %s is not waiting: it was %s.', id::text, CASE state
            WHEN 'withdrawn' THEN 'withdrawn when its request ended'
            WHEN 'denied' THEN 'denied by ' || decided_by ELSE 'approved by ' || decided_by END)
        FROM approval WHERE id = p_id;
        PERFORM refuse('There is no approval %s. See: cw approvals', p_id::text);
    END IF;

    still_open := coalesce(nullif(open_among(a.serves), '{}'), nullif(a.serves, '{}'));
    INSERT INTO agent_org_handoff (sender, recipient, kind, reply_to, causes, body)
    SELECT who.seat, a.seat, 'approval', still_open[1], still_open, format(
        E'%s %s approval %s, your call of %s with %s\n%s', who.seat,
        CASE p_state WHEN 'denied' THEN 'denied' ELSE 'granted' END, a.id, to_json(a.tool),
        CASE WHEN length(a.input) > 1000 THEN left(a.input, 1000) || '…' ELSE a.input END,
        CASE p_state WHEN 'denied' THEN concat('Do not make it. ', 'The reason: ' || a.reason)
            WHEN 'once' THEN 'Make exactly the same call again, and it will run once.'
            ELSE 'Make exactly the same call again. It is allowed from now on.' END)
    FROM seat WHERE name = a.seat AND NOT retired;
    PERFORM recall_held_back(a);
END $$;

CREATE FUNCTION revoke_approval(p_credential text, p_id bigint) RETURNS void
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify_person(p_credential);
    PERFORM lock_seat(seat) FROM approval WHERE id = p_id;
    UPDATE approval SET state = 'revoked' WHERE id = p_id AND state IN ('once', 'always');
    IF NOT FOUND THEN
        PERFORM refuse('%s is not a grant that is in force. See: cw approvals --grants', p_id::text);
    END IF;
END $$;

-- For a request that has ended without an answer. With null, for all of the seat's.
CREATE FUNCTION withdraw_approvals(p_seat text, p_request bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    withdrawn approval[];
BEGIN
    WITH changed AS (
        UPDATE approval a SET state = 'withdrawn'
        WHERE seat = p_seat AND state IN ('pending', 'once')
            AND (p_request IS NULL OR p_request = ANY (serves) AND open_among(serves) = '{}')
        RETURNING a)
    SELECT array_agg(a) INTO withdrawn FROM changed WHERE (a).holds_back <> '{}';
    -- All that were pending hold back the same requests.
    PERFORM recall_held_back(withdrawn[1]) WHERE withdrawn IS NOT NULL;
END $$;

-- Oldest first: those in one of these states or, with p_requests, all that served those.
CREATE FUNCTION list_approvals(p_credential text, p_states text[], p_requests bigint[])
RETURNS TABLE (
    id bigint, seat text, tool text, input text, state text, requests bigint[], task text,
    asked_at timestamptz, decided_by text, decided_at timestamptz, reason text
) LANGUAGE plpgsql /* caller: anyone, full scans */ SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    who identity := identify(p_credential);
BEGIN
    RETURN QUERY SELECT a.id, a.seat, a.tool, a.input, a.state, a.serves,
            (SELECT left(body, 200) FROM agent_org_handoff m WHERE m.id = a.serves[1]),
            a.asked_at, a.decided_by, a.decided_at, a.reason
        FROM approval a
        WHERE (a.state = ANY (p_states) OR a.serves && p_requests) AND (who.human OR a.seat = who.seat)
        ORDER BY a.id LIMIT 1000;
END $$;
