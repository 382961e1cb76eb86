-- What only the dashboard shows. Nothing here changes a row.

-- What a sliding window held, and what had been added to it, at even steps up to now. They cover
-- one window, or less if the first model call is more recent. The scope is a seat, or '' for the bus.
CREATE FUNCTION spend_over_time(p_scope text, p_unit text, p_span interval, p_steps integer)
RETURNS TABLE (age double precision, spent numeric, added numeric)
LANGUAGE plpgsql /* caller: owner */ AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
    first_at timestamptz := (first_call_after(p_scope, '-infinity')).at;
    shown interval := least(p_span, greatest(time_between(first_at, v_now) * 1.1, '1 minute'));
    total numeric := total_after(latest_call(p_scope), p_scope, p_unit);
    v_at timestamptz;
    at_start model_call;
    at_end model_call;
BEGIN
    FOR step IN REVERSE p_steps .. 0 LOOP
        age := date_part('epoch', shown) * step / p_steps;
        v_at := v_now - make_interval(secs => age);
        at_start := first_call_after(p_scope, v_at - p_span);
        at_end := first_call_after(p_scope, v_at);
        spent := coalesce(total_before(at_end, p_scope, p_unit), total)
            - coalesce(total_before(at_start, p_scope, p_unit), total);
        added := (SELECT coalesce(sum(amount), 0) FROM budget_addition
                  WHERE seat = p_scope AND unit = p_unit AND at > v_at - p_span AND at <= v_at);
        RETURN NEXT;
    END LOOP;
END $$;

-- The requests that led directly to a message.
CREATE FUNCTION causes_of_mail(p_credential text, p_id bigint) RETURNS SETOF json
LANGUAGE plpgsql /* caller: owner */ AS $$
DECLARE
    who identity := identify(p_credential);
    v_causes bigint[] := (SELECT causes FROM agent_org_handoff WHERE id = p_id);
BEGIN
    PERFORM identify_operator(p_credential);
    RETURN QUERY SELECT to_json(as_line(m, who)) FROM agent_org_handoff m
        WHERE m.id = ANY (v_causes[:20]) ORDER BY m.id;
END $$;
