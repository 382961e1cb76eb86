-- Whether a booted session's turn may go on. Its runner asks after each model call, and whenever
-- this channel rings.

CREATE FUNCTION ring_turns() RETURNS void LANGUAGE sql AS $$
    SELECT pg_notify('wakebus_turns', '')
$$;

-- If the seat's engine is working on one of these requests, its next ruling gives it the notice.
-- The caller holds the seat's lock.
CREATE FUNCTION interrupt_work_on(p_seat text, p_requests bigint[], p_notice text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    live session := live_session(p_seat);
BEGIN
    IF live.origin = 'boot' AND live.busy IS NOT FALSE AND requests_in_hand(live) && p_requests
        AND (SELECT engine IS NOT NULL FROM seat WHERE name = p_seat)
    THEN
        UPDATE session SET to_drop = array_remove(to_drop, p_notice) || p_notice WHERE id = live.id;
        PERFORM ring_turns();
    END IF;
END $$;

-- What else the turn is working on, in words, or null.
CREATE FUNCTION other_work_in_hand(live session) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(what, ', ') FROM (
        SELECT 'request ' || id FROM agent_org_handoff
        WHERE id = ANY (requests_in_hand(live)) AND (is_open AND NOT set_aside) IS TRUE
        UNION ALL
        SELECT kind || ' ' || id FROM mail_in_hand(live) m
        WHERE open_among(requests_behind(m)) = '{}' AND NOT m.set_aside AND NOT is_dealt_with(m)
        LIMIT 20) AS work (what)
$$;

-- The caller holds the seat's lock.
CREATE FUNCTION rule_on_turn(live session) RETURNS ruling LANGUAGE plpgsql AS $$
DECLARE
    s seat;
    ruled ruling;
    other_work text;
BEGIN
    IF live.origin IS DISTINCT FROM 'boot' THEN
        RETURN (NULL::text, NULL::text, false);
    ELSIF live.revoked IS NOT NULL OR live.ended_at IS NOT NULL THEN
        RETURN ('Its session was stopped.'::text, NULL::text, false);
    END IF;
    s := lock_seat(live.seat);
    ruled.is_budgeted := EXISTS (SELECT FROM budget WHERE seat IN ('', s.name))
        OR EXISTS (SELECT FROM accounts_above(requests_in_hand(live)) WHERE (unit IS NULL) IS FALSE);

    ruled.halt := (budget_obstacle(s.name)).reason;
    IF ruled.halt IS NOT NULL THEN
        UPDATE session SET halted = true WHERE id = live.id;
        PERFORM tell_askers_about_budget(s, budget_obstacle(s.name));
    ELSE
        IF latest_exhaustion() IS NOT NULL THEN
            -- Some of its mail may have come just after the last check, so all is checked again.
            IF exhausted_budget(requests_in_hand(live)) IS NOT NULL THEN
                s.tasks_checked_at := NULL;
            END IF;
            PERFORM set_aside_exhausted(s);
            live := live_session(s.name);
            -- A command cannot be told to leave one task and go on with another.
            ruled.halt := exhausted_budget(requests_in_hand(live) || ARRAY(
                SELECT unnest(requests_behind(m)) FROM mail_in_hand(live) m
                WHERE s.engine IS NULL AND m.set_aside)) || ' is used up';
        END IF;
        IF live.to_drop IS NOT NULL THEN
            UPDATE session SET to_drop = NULL WHERE id = live.id;
            ruled.halt := array_to_string(live.to_drop, ' ');
            other_work := other_work_in_hand(live);
            ruled.prompt := 'wakebus: your turn was interrupted. ' || ruled.halt
                || ' Go on with your other work: ' || other_work || '. Your inbox may have more.';
        ELSIF ruled.halt IS NOT NULL THEN
            UPDATE session SET halted = true WHERE id = live.id;
        END IF;
    END IF;

    -- A command has no runner to interrupt it, so its session is ended and its work is kept.
    IF ruled.halt IS NOT NULL AND s.engine IS NULL THEN
        PERFORM revoke_session(s.name, 'budget');
    END IF;
    RETURN ruled;
END $$;

CREATE FUNCTION check_turn(p_credential text) RETURNS ruling
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_spender(p_credential);
    live session;
BEGIN
    SELECT * INTO live FROM session WHERE id = who.session;
    PERFORM open_accounts(requests_in_hand(live));
    RETURN rule_on_turn(live);
END $$;
