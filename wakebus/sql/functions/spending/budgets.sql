-- Budgets over sliding windows. A scope is a seat's name, or '' for the whole bus.
-- Whoever changes a budget holds the ledger's lock.

CREATE FUNCTION latest_call(p_scope text) RETURNS model_call LANGUAGE plpgsql STABLE AS $$
DECLARE
    c model_call;
BEGIN
    IF p_scope = '' THEN
        SELECT * INTO c FROM model_call ORDER BY at DESC, id DESC LIMIT 1;
    ELSE
        -- The row comparisons keep the planner on the seat's index, however old its last call is.
        SELECT * INTO c FROM model_call WHERE (seat, at) <= (p_scope, 'infinity') AND seat >= p_scope
        ORDER BY seat DESC, at DESC, id DESC LIMIT 1;
    END IF;
    RETURN c;
END $$;

CREATE FUNCTION first_call_after(p_scope text, p_at timestamptz) RETURNS model_call
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c model_call;
BEGIN
    IF p_scope = '' THEN
        SELECT * INTO c FROM model_call WHERE at > p_at ORDER BY at, id LIMIT 1;
    ELSE
        SELECT * INTO c FROM model_call WHERE (seat, at) > (p_scope, p_at) AND seat <= p_scope
        ORDER BY seat, at, id LIMIT 1;
    END IF;
    RETURN c;
END $$;

CREATE FUNCTION total_before(c model_call, p_scope text, p_unit text) RETURNS numeric
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN p_scope = '' AND p_unit = 'usd' THEN c.bus_usd_before
                WHEN p_scope = '' THEN c.bus_tokens_before
                WHEN p_unit = 'usd' THEN c.seat_usd_before ELSE c.seat_tokens_before END
$$;

CREATE FUNCTION total_after(c model_call, p_scope text, p_unit text) RETURNS numeric
LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(
        total_before(c, p_scope, p_unit) + CASE p_unit WHEN 'usd' THEN c.usd ELSE c.tokens END, 0)
$$;

-- What the window that ends at p_end holds, if nothing more is spent.
CREATE FUNCTION spent_by(b budget, p_end timestamptz) RETURNS numeric LANGUAGE plpgsql STABLE AS $$
DECLARE
    first model_call := first_call_after(b.seat, p_end - b.span);
    last model_call := latest_call(b.seat);
BEGIN
    RETURN coalesce(total_after(last, b.seat, b.unit) - total_before(first, b.seat, b.unit), 0);
END $$;

CREATE FUNCTION limit_at(b budget, p_end timestamptz) RETURNS numeric LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN b.amount + (
        SELECT coalesce(sum(amount), 0) FROM budget_addition
        WHERE seat = b.seat AND unit = b.unit AND at > p_end - b.span);
END $$;

-- When a tenth of the budget is free again. Going on as soon as any of it was would wake the seat
-- for one call at a time. Found by halving the window, to a hundredth of a second.
CREATE FUNCTION has_room_at(b budget) RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    full_at timestamptz := clock_timestamp();
    free_at timestamptz := greatest(full_at, (latest_call(b.seat)).at) + b.span;
    middle timestamptz;
BEGIN
    WHILE free_at - full_at > '10 ms' LOOP
        middle := full_at + time_between(full_at, free_at) / 2;
        IF spent_by(b, middle) <= limit_at(b, middle) - b.amount / 10 THEN
            free_at := middle;
        ELSE
            full_at := middle;
        END IF;
    END LOOP;
    RETURN free_at;
END $$;

CREATE FUNCTION describe_budget(b budget) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('%s''s budget of %s/%s', coalesce(nullif(b.seat, ''), 'the bus'),
                  spell_amount(b.unit, b.amount), spell_duration(b.span))
$$;

CREATE FUNCTION command_to_add(b budget) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT 'cw budget add ' || type_amount(b.unit, b.amount)
        || CASE b.seat WHEN '' THEN '' ELSE ' --seat ' || b.seat END
$$;

-- Run after each change to what it counts. The operator hears of 80%, and of 100%, once a window.
CREATE FUNCTION review_budget(b budget) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
    spent numeric := spent_by(b, v_now);
    allowed numeric := limit_at(b, v_now);
    v_until timestamptz;
BEGIN
    IF spent >= allowed THEN
        v_until := has_room_at(b);
        UPDATE budget SET exhausted_until = v_until WHERE id = b.id;
        PERFORM ring_turns();
        IF coalesce(b.told_at < v_now - b.span, true) THEN
            UPDATE budget SET told_at = v_now, warned_at = v_now WHERE id = b.id;
            PERFORM tell_operator(format(
                'Work is deferred, because %s is used up: %s is spent. It goes on at %s, or at once '
                'if you run: %s', describe_budget(b), spell_amount(b.unit, spent),
                spell_moment(v_until), command_to_add(b)));
        END IF;
    ELSIF spent >= allowed * 0.8 AND coalesce(b.warned_at < v_now - b.span, true) THEN
        UPDATE budget SET warned_at = v_now WHERE id = b.id;
        PERFORM tell_operator(format(
            '80%% of %s is used: %s is spent. At 100%% work is deferred. To allow more, run: %s',
            describe_budget(b), spell_amount(b.unit, spent), command_to_add(b)));
    END IF;
END $$;

-- Budgets hold back engines, and commands that have reported usage. Other seats spend nothing.
CREATE FUNCTION is_budgeted(s seat) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT s.engine IS NOT NULL OR s.reports_usage
$$;

-- All fields are null while the seat's and the bus's budgets have room.
CREATE FUNCTION budget_obstacle(p_seat text) RETURNS obstacle LANGUAGE plpgsql AS $$
DECLARE
    o obstacle;
BEGIN
    SELECT 'budget',
        format('%s is used up until %s', describe_budget(b), spell_moment(exhausted_until)),
        exhausted_until
    INTO o FROM budget b WHERE seat IN ('', p_seat) AND exhausted_until > clock_timestamp()
    ORDER BY exhausted_until DESC LIMIT 1;
    RETURN o;
END $$;

-- Tells each sender once for a request, unless the request's ack has said so.
CREATE FUNCTION tell_deferred_asker(m agent_org_handoff, p_reason text) RETURNS void LANGUAGE sql AS $$
    INSERT INTO agent_org_handoff (sender, recipient, kind, reply_to, idempotency_key, body)
    SELECT 'wakebus', m.sender, 'report', m.id, 'budget ' || m.id, format(
        'The %s %s to %s is deferred, because %s. It stays open, and goes on when there is budget.',
        m.kind, m.id, m.recipient, p_reason)
    WHERE m.acked_at IS NOT NULL AND NOT EXISTS (
        SELECT FROM agent_org_handoff WHERE sender = 'wakebus' AND idempotency_key = 'budget ' || m.id)
$$;

-- The caller holds the seat's lock. Requests that come later learn of it from their acks.
CREATE FUNCTION tell_askers_about_budget(s seat, o obstacle) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF s.askers_told_until IS DISTINCT FROM o.until THEN
        UPDATE seat SET askers_told_until = o.until WHERE name = s.name;
        PERFORM tell_deferred_asker(m, o.reason) FROM agent_org_handoff m
        WHERE recipient = s.name AND is_open AND NOT held
            AND acked_at < (latest_call('')).at;
    END IF;
END $$;

-- After a limit has changed: judges the scope's budgets afresh, and has the listeners look.
CREATE FUNCTION reopen_budgets(p_scope text) RETURNS void LANGUAGE sql AS $$
    UPDATE budget SET exhausted_until = NULL WHERE seat = p_scope;
    SELECT review_budget(b) FROM budget b WHERE seat = p_scope;
    SELECT ring('mail', host, name) FROM seat s
    WHERE name = ANY (ARRAY(SELECT recipient FROM agent_org_handoff m WHERE is_waking(m)))
        AND p_scope IN ('', name) AND is_budgeted(s);
$$;

-- p_budgets lists the host's: seat, unit, amount and span. Every host's budgets for the bus apply.
CREATE FUNCTION declare_budgets(p_host text, p_budgets jsonb) RETURNS void
LANGUAGE plpgsql /* caller: listener, full scans */ AS $$
DECLARE
    lifted text[];
    newest bigint;
BEGIN
    PERFORM lock_ledger();
    newest := (SELECT coalesce(max(id), 0) FROM budget);
    -- A seat's budget is in the file of the host that it lives on now.
    UPDATE budget SET hosts = CASE seat WHEN '' THEN array_remove(hosts, p_host) ELSE '{}' END
    WHERE p_host = ANY (hosts) AND seat NOT IN (SELECT name FROM seat WHERE host <> p_host)
        OR seat IN (SELECT name FROM seat WHERE host = p_host);
    INSERT INTO budget AS b (seat, unit, amount, span, hosts)
    SELECT DISTINCT seat, unit, amount, span, ARRAY[p_host]
    FROM jsonb_to_recordset(p_budgets) AS given (seat text, unit text, amount numeric, span interval)
    ON CONFLICT (seat, unit, amount, span) DO UPDATE SET hosts = b.hosts || p_host;
    WITH dropped AS (DELETE FROM budget WHERE hosts = '{}' RETURNING seat, exhausted_until)
    SELECT array_agg(DISTINCT seat) INTO lifted FROM dropped WHERE exhausted_until > now();
    PERFORM reopen_budgets(scope) FROM unnest(lifted) AS scope;
    PERFORM review_budget(b) FROM budget b WHERE id > newest;
END $$;

-- Adds to each of the scope's budgets in that unit. With no seat, the scope is the bus.
CREATE FUNCTION add_to_budget(p_credential text, p_unit text, p_amount numeric, p_seat text)
RETURNS void LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_person(p_credential);
    scope text := coalesce(p_seat, '');
BEGIN
    PERFORM lock_seat(p_seat) WHERE p_seat IS NOT NULL;
    PERFORM lock_ledger();
    UPDATE budget SET warned_at = NULL, told_at = NULL WHERE seat = scope AND unit = p_unit;
    IF NOT FOUND THEN
        PERFORM refuse('%s has no budget in %s to add to. See: cw budget',
                       coalesce(p_seat, 'The bus'), p_unit);
    END IF;
    INSERT INTO budget_addition (seat, unit, amount, added_by) VALUES (scope, p_unit, p_amount, who.seat);
    PERFORM reopen_budgets(scope);
END $$;
