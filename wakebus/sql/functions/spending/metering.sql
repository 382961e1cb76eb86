-- Recording model calls.
--
-- Locks: a seat's row first, then the ledger. The ledger's lock orders all calls, and guards every
-- table about spending.

CREATE FUNCTION lock_ledger() RETURNS void LANGUAGE sql AS 'SELECT pg_advisory_xact_lock(1464000003, 0)';

CREATE FUNCTION spell_amount(p_unit text, p_amount numeric) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE p_unit WHEN 'tokens' THEN to_char(p_amount, 'FM999,999,999,999,999,990') || ' tokens'
        ELSE '$' || to_char(p_amount, CASE WHEN p_amount < 1 THEN 'FM0.009999'
                                           ELSE 'FM999,999,999,990.00' END) END
$$;

-- An amount as `cw budget add` takes it.
CREATE FUNCTION type_amount(p_unit text, p_amount numeric) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT trim_scale(p_amount) || p_unit
$$;

-- As identify_and_lock, but a session that has just been stopped can still say what it spent.
CREATE FUNCTION identify_spender(p_credential text) RETURNS identity LANGUAGE plpgsql AS $$
DECLARE
    who identity;
BEGIN
    SELECT seat, false, id, false INTO who FROM session
    WHERE id = substring(p_credential FROM '^cws_([0-9]{1,18})_')::bigint
        AND token_hash = token_hash(split_part(p_credential, '_', 3))
        AND coalesce(time_since(ended_at) < '1 minute', true);
    IF NOT FOUND THEN
        RETURN identify_and_lock(p_credential);
    END IF;
    PERFORM lock_seat(who.seat);
    RETURN who;
END $$;

-- Returns whether the call is new.
CREATE FUNCTION add_model_call(who identity, c model_call, p_price_known boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    of_bus model_call := latest_call('');
    of_seat model_call := latest_call(who.seat);
    all_input bigint := c.input_tokens + c.cache_read_tokens + c.cache_write_tokens;
BEGIN
    INSERT INTO model_call (
        at, seat, session, key, requests, tasks, model, input_tokens, cache_read_tokens,
        cache_write_tokens, output_tokens, usd, bus_tokens_before, bus_usd_before,
        seat_tokens_before, seat_usd_before)
    VALUES (
        -- Never before the last call, even if the clock is set back.
        greatest(clock_timestamp(), of_bus.at), who.seat, who.session, c.key, c.requests,
        tasks_of(c.requests), c.model, c.input_tokens, c.cache_read_tokens, c.cache_write_tokens,
        c.output_tokens, c.usd,
        total_after(of_bus, '', 'tokens'), total_after(of_bus, '', 'usd'),
        total_after(of_seat, who.seat, 'tokens'), total_after(of_seat, who.seat, 'usd'))
    ON CONFLICT (seat, key) DO NOTHING;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    INSERT INTO seat_usage AS u VALUES (who.seat, c.model, 1, all_input, c.output_tokens, c.usd, p_price_known)
    ON CONFLICT (seat, model) DO UPDATE
    SET calls = u.calls + 1, input_tokens = u.input_tokens + all_input,
        output_tokens = u.output_tokens + c.output_tokens, usd = u.usd + c.usd,
        price_known = p_price_known;
    UPDATE session SET input_tokens = input_tokens + all_input,
        output_tokens = output_tokens + c.output_tokens, usd = usd + c.usd,
        active_at = clock_timestamp()
    WHERE id = who.session;
    PERFORM charge_accounts(c.requests, all_input, c.output_tokens, c.usd);
    RETURN true;
END $$;

-- Records calls that have ended, and says in the same statement whether the turn may go on.
CREATE FUNCTION record_calls(p_credential text, p_calls jsonb) RETURNS ruling
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_spender(p_credential);
    live session;
    in_hand bigint[];
    given jsonb;
    c model_call;
BEGIN
    SELECT * INTO live FROM session WHERE id = who.session;
    in_hand := CASE WHEN live.id IS NOT NULL THEN requests_in_hand(live)
                    ELSE open_among((SELECT causes FROM seat WHERE name = who.seat)) END;
    UPDATE seat SET reports_usage = true WHERE name = who.seat AND NOT (reports_usage OR human);
    PERFORM lock_ledger(), open_accounts(in_hand);
    FOR given IN SELECT * FROM jsonb_array_elements(p_calls) LOOP
        c := jsonb_populate_record(NULL::model_call, given);
        IF (length(c.key) BETWEEN 1 AND 200 AND length(c.model) <= 200) IS NOT TRUE THEN
            PERFORM refuse('A model call needs a key and a model''s name, of up to 200 characters.');
        ELSIF (0 <= ALL (ARRAY[c.input_tokens, c.cache_read_tokens, c.cache_write_tokens,
                               c.output_tokens, c.usd]) AND c.usd < 1e9) IS NOT TRUE THEN
            PERFORM refuse('A model call''s tokens and cost must be numbers of 0 or more.');
        END IF;
        c.requests := in_hand;
        PERFORM add_model_call(who, c, coalesce((given ->> 'price_known')::boolean, true));
    END LOOP;
    PERFORM review_budget(b) FROM budget b WHERE seat IN ('', who.seat);
    RETURN rule_on_turn(live);
END $$;

-- Calls that a window may still count are kept, as are the accounts of work that is not over.
CREATE FUNCTION prune_spending(p_cutoff timestamptz) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    cutoff timestamptz := least(
        p_cutoff, now() - greatest('31 days', (SELECT max(span) FROM budget)));
BEGIN
    DELETE FROM model_call WHERE at < cutoff;
    DELETE FROM budget_addition WHERE at < cutoff;
    DELETE FROM account gone WHERE NOT EXISTS (
        SELECT FROM (
            SELECT unnest(lineage) AS request FROM account
            WHERE request IN (SELECT id FROM agent_org_handoff UNION ALL
                              SELECT unnest(causes) FROM agent_org_handoff UNION ALL
                              SELECT unnest(causes) FROM seat)) AS kept
        WHERE kept.request = gone.request);
END $$;
