-- A task that has used up its budget: its mail is set aside until it has more, or is given up.

CREATE FUNCTION latest_exhaustion() RETURNS timestamptz LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT exhausted_at FROM account WHERE exhausted_at IS NOT NULL
            ORDER BY exhausted_at DESC LIMIT 1);
END $$;

-- For requests whose mail has been checked, so that their accounts are open.
CREATE FUNCTION is_exhausted(p_requests bigint[]) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM accounts_above(p_requests) WHERE (exhausted_at IS NULL) IS FALSE);
END $$;

-- The used-up budget that holds back work on these requests, or null.
CREATE FUNCTION exhausted_budget(p_requests bigint[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    -- A request with no cause and no account has no budget, and most mail is of that sort.
    PERFORM open_accounts(ARRAY(
        SELECT id FROM agent_org_handoff WHERE id = ANY (p_requests) AND (causes IS NULL) IS FALSE));
    RETURN (SELECT describe_budget(a) FROM accounts_above(p_requests) a
            WHERE (exhausted_at IS NULL) IS FALSE ORDER BY request LIMIT 1);
END $$;

-- Takes the mail of exhausted tasks out of the seat's way, so that its other work goes on. Each
-- seat does this for itself, under its own lock: for new mail, and for all after a task runs out.
CREATE FUNCTION set_aside_exhausted(s seat) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    latest timestamptz := latest_exhaustion();
    candidates bigint[] := ARRAY(
        SELECT id FROM agent_org_handoff WHERE recipient = s.name AND NOT seen LIMIT step_size());
    in_hand bigint[];
    m agent_org_handoff;
    used_up text;
BEGIN
    IF latest IS DISTINCT FROM s.tasks_checked_at THEN
        UPDATE seat SET tasks_checked_at = latest WHERE name = s.name;
        candidates := ARRAY(
            SELECT id FROM agent_org_handoff WHERE recipient = s.name AND is_open
            UNION SELECT id FROM agent_org_handoff h WHERE recipient = s.name AND is_waking(h)
            UNION SELECT id FROM mail_in_hand(live_session(s.name)));
    END IF;
    FOR m IN
        SELECT * FROM agent_org_handoff WHERE id = ANY (candidates) AND (
            NOT (held OR set_aside) AND outcome IS NULL AND (causes IS NOT NULL OR is_open)) IS TRUE
    LOOP
        used_up := exhausted_budget(requests_behind(m));
        CONTINUE WHEN used_up IS NULL OR NOT m.unread AND is_dealt_with(m);
        PERFORM tell_deferred_asker(m, used_up || ' is used up') WHERE m.is_open;
        -- A request that the seat only waits on was not interrupted, so it is not to be read again.
        in_hand := coalesce(in_hand, requests_in_hand(live_session(s.name)));
        CONTINUE WHEN is_taken_up(m) AND m.id <> ALL (in_hand);
        PERFORM interrupt_work_on(s.name, requests_behind(m), format(
            'Stop working on request %s for now: %s is used up. You will be woken when it has more.',
            array_to_string(requests_behind(m), ' and '), used_up));
        UPDATE agent_org_handoff SET set_aside = true, unread = false WHERE id = m.id;
        -- What the seat goes on to ask for is not for this task.
        UPDATE seat SET causes = ARRAY(SELECT unnest(causes) EXCEPT SELECT unnest(requests_behind(m)))
        WHERE name = s.name AND NOT causes <@ requests_behind(m);
        PERFORM forget_wake(s.name) WHERE m.unread AND m.seen;
    END LOOP;
END $$;

-- The request is given up, so mail that was set aside for it alone wakes nobody any more.
-- Returns whether there was any.
CREATE FUNCTION drop_set_aside(request agent_org_handoff) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    UPDATE agent_org_handoff SET set_aside = false, quiet = true, unread = read_at IS NULL
    WHERE recipient = request.recipient AND set_aside AND NOT is_request(kind)
        AND request.id = ANY (causes) AND open_among(causes) = '{}';
    RETURN FOUND;
END $$;

-- Locks every seat that could be setting mail aside right now, and then the ledger.
CREATE FUNCTION lock_task_budgets() RETURNS void LANGUAGE sql AS $$
    SELECT FROM seat WHERE name = ANY (ARRAY(
        SELECT recipient FROM agent_org_handoff WHERE set_aside
        UNION SELECT recipient FROM agent_org_handoff WHERE NOT seen
        UNION SELECT seat FROM session WHERE running)) ORDER BY name FOR NO KEY UPDATE;
    SELECT lock_ledger();
$$;

-- Gives back the mail whose tasks have budget again. The caller has run lock_task_budgets.
CREATE FUNCTION release_set_aside() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_seat text;
BEGIN
    FOR v_seat IN
        UPDATE agent_org_handoff m SET set_aside = false, unread = true, quiet = false, seen = false
        WHERE set_aside AND exhausted_budget(requests_behind(m)) IS NULL RETURNING recipient
    LOOP
        PERFORM ring('mail', host, name) FROM seat WHERE name = v_seat;
    END LOOP;
END $$;

-- For cancelled requests that shared work with other tasks: their budgets must not hold that back.
-- Returns whether any had one.
CREATE FUNCTION remove_budgets(p_requests bigint[]) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM account WHERE request = ANY (p_requests) AND unit IS NOT NULL) THEN
        RETURN false;
    END IF;
    PERFORM lock_task_budgets();
    UPDATE account SET unit = NULL, amount = NULL, exhausted_at = NULL WHERE request = ANY (p_requests);
    PERFORM release_set_aside();
    RETURN true;
END $$;

CREATE FUNCTION add_to_request_budget(
    p_credential text, p_unit text, p_amount numeric, p_request bigint
) RETURNS void LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    a account;
BEGIN
    PERFORM identify_person(p_credential);
    PERFORM lock_task_budgets();
    UPDATE account SET amount = amount + p_amount, warned = false,
        exhausted_at = CASE WHEN spent_on(account) >= amount + p_amount THEN exhausted_at END
    WHERE request = p_request AND unit = p_unit AND p_amount > 0 RETURNING * INTO a;
    IF NOT FOUND THEN
        PERFORM refuse('Request %s has no budget in %s to add to. See: cw budget', p_request::text, p_unit);
    END IF;
    PERFORM release_set_aside();
END $$;
