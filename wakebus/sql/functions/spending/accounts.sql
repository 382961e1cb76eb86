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
