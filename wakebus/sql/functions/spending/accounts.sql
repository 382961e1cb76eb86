-- What each request has cost, with all that it led to, and the budgets of tasks.
--
-- A task is a request with no cause, with every request that it led to. A model call is shared
-- equally between the requests in hand, and each of those passes its share on to its causes.

-- Makes sure that these requests, and all that led to them, have an account.
CREATE FUNCTION open_accounts(p_requests bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    r record;
BEGIN
    -- A cause is older than what it led to, so in this order its account is there first.
    FOR r IN
        WITH RECURSIVE missing (id) AS (
            SELECT id FROM unnest(p_requests) AS id
            WHERE NOT EXISTS (SELECT FROM account WHERE request = id)
            UNION
            SELECT cause FROM missing,
                unnest((SELECT causes FROM agent_org_handoff m WHERE m.id = missing.id)) AS cause
            WHERE NOT EXISTS (SELECT FROM account WHERE request = cause))
        SELECT id, (SELECT causes FROM agent_org_handoff m WHERE m.id = missing.id) AS causes
        FROM missing ORDER BY id
    LOOP
        INSERT INTO account (request, is_task, lineage, shares)
        SELECT r.id, count(*) = 0, r.id || array_agg(request), 1.0 || array_agg(share)
        FROM shares_of(r.causes) ON CONFLICT DO NOTHING;
    END LOOP;
END $$;

-- How a cost that these requests share equally falls on them and on all that led to them.
CREATE FUNCTION shares_of(p_requests bigint[]) RETURNS TABLE (request bigint, share numeric)
LANGUAGE sql STABLE AS $$
    SELECT part.request, trim_scale(round(sum(part.share) / cardinality(p_requests), 12))
    FROM account a, unnest(a.lineage, a.shares) AS part (request, share)
    WHERE a.request = ANY (p_requests) GROUP BY part.request
$$;

CREATE FUNCTION accounts_above(p_requests bigint[]) RETURNS SETOF account LANGUAGE sql STABLE AS $$
    SELECT * FROM account WHERE request = ANY (ARRAY(
        SELECT unnest(lineage) FROM account WHERE request = ANY (p_requests)))
$$;

CREATE FUNCTION tasks_of(p_requests bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT request FROM accounts_above(p_requests) WHERE is_task ORDER BY request);
END $$;

CREATE FUNCTION spent_on(a account) RETURNS numeric LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE a.unit WHEN 'usd' THEN a.usd ELSE a.input_tokens + a.output_tokens END
$$;

CREATE FUNCTION describe_budget(a account) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('the budget of %s for request %s', spell_amount(a.unit, a.amount), a.request)
$$;

CREATE FUNCTION command_to_add(a account) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT format('cw budget add %s --request %s', type_amount(a.unit, a.amount), a.request)
$$;

-- The caller holds the ledger's lock.
CREATE FUNCTION review_account(a account) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF spent_on(a) >= a.amount AND a.exhausted_at IS NULL THEN
        UPDATE account SET exhausted_at = clock_timestamp(), warned = true WHERE request = a.request;
        PERFORM ring_turns(), tell_operator(format(
            'A task is deferred, because %s is used up: %s is spent. To go on, run: %s. To give it '
            'up, run: cw cancel %s',
            describe_budget(a), spell_amount(a.unit, spent_on(a)), command_to_add(a), a.request));
    ELSIF spent_on(a) >= a.amount * 0.8 AND NOT a.warned THEN
        UPDATE account SET warned = true WHERE request = a.request;
        PERFORM tell_operator(format(
            '80%% of %s is used: %s is spent. At 100%% the task is deferred. To allow more, run: %s',
            describe_budget(a), spell_amount(a.unit, spent_on(a)), command_to_add(a)));
    END IF;
END $$;

CREATE FUNCTION charge_accounts(p_requests bigint[], p_input bigint, p_output bigint, p_usd numeric)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    part record;
    a account;
BEGIN
    FOR part IN SELECT * FROM shares_of(p_requests) LOOP
        UPDATE account SET input_tokens = input_tokens + p_input * part.share,
            output_tokens = output_tokens + p_output * part.share, usd = usd + p_usd * part.share
        WHERE request = part.request RETURNING * INTO a;
        IF a.unit IS NOT NULL THEN
            PERFORM review_account(a);
        END IF;
    END LOOP;
END $$;

-- For a request that is being sent. The budgets of the requests that led to it still apply.
CREATE FUNCTION give_budget(p_request bigint, p_unit text, p_amount numeric) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF (p_unit IN ('usd', 'tokens') AND p_amount > 0 AND p_amount < 'infinity') IS NOT TRUE THEN
        PERFORM refuse('A budget is more than 0, in usd or tokens.');
    END IF;
    PERFORM open_accounts(ARRAY[p_request]);
    UPDATE account SET unit = p_unit, amount = p_amount WHERE request = p_request;
END $$;

CREATE FUNCTION latest_exhaustion() RETURNS timestamptz LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT max(exhausted_at) FROM account);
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
        -- What it has read about work that is over needs no second reading.
        CONTINUE WHEN used_up IS NULL OR NOT m.unread AND open_among(requests_behind(m)) = '{}';
        PERFORM interrupt_work_on(s.name, requests_behind(m), format(
            'Stop working on request %s for now: %s is used up. You will be woken when it has more.',
            array_to_string(requests_behind(m), ' and '), used_up));
        UPDATE agent_org_handoff SET set_aside = true, unread = false WHERE id = m.id;
        -- What the seat goes on to ask for is not for this task.
        UPDATE seat SET causes = ARRAY(SELECT unnest(causes) EXCEPT SELECT unnest(requests_behind(m)))
        WHERE name = s.name AND NOT causes <@ requests_behind(m);
        PERFORM forget_wake(s.name) WHERE m.unread AND m.seen;
        PERFORM tell_deferred_asker(m, used_up || ' is used up') WHERE m.is_open;
    END LOOP;
END $$;

-- The request is given up, so mail that was set aside for it alone wakes nobody any more.
CREATE FUNCTION drop_set_aside(request agent_org_handoff) RETURNS void LANGUAGE sql AS $$
    UPDATE agent_org_handoff SET set_aside = false, quiet = true, unread = read_at IS NULL
    WHERE recipient = request.recipient AND set_aside AND NOT is_request(kind)
        AND request.id = ANY (causes) AND open_among(causes) = '{}'
$$;

CREATE FUNCTION add_to_request_budget(
    p_credential text, p_unit text, p_amount numeric, p_request bigint
) RETURNS void LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    a account;
    v_seat text;
BEGIN
    PERFORM identify_person(p_credential);
    -- Every seat that could be setting mail aside right now, and before the ledger as always.
    PERFORM FROM seat WHERE name = ANY (ARRAY(
        SELECT recipient FROM agent_org_handoff WHERE set_aside
        UNION SELECT recipient FROM agent_org_handoff WHERE NOT seen
        UNION SELECT seat FROM session WHERE running)) ORDER BY name FOR NO KEY UPDATE;
    PERFORM lock_ledger();
    UPDATE account SET amount = amount + p_amount, warned = false,
        exhausted_at = CASE WHEN spent_on(account) >= amount + p_amount THEN exhausted_at END
    WHERE request = p_request AND unit = p_unit AND p_amount > 0 RETURNING * INTO a;
    IF NOT FOUND THEN
        PERFORM refuse('Request %s has no budget in %s to add to. See: cw budget', p_request::text, p_unit);
    END IF;
    FOR v_seat IN
        UPDATE agent_org_handoff m SET set_aside = false, unread = true, quiet = false, seen = false
        WHERE set_aside AND exhausted_budget(requests_behind(m)) IS NULL RETURNING recipient
    LOOP
        PERFORM ring('mail', host, name) FROM seat WHERE name = v_seat;
    END LOOP;
END $$;
