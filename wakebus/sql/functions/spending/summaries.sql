-- What has been spent, for `cw budget`, `cw show`, `cw status` and the metrics.

-- Each budget with its spend: the bus's, the seats', and those of tasks that are not over.
CREATE FUNCTION list_budgets(p_credential text) RETURNS TABLE (
    seat text, request bigint, unit text, spent numeric, allowed numeric, added numeric,
    window_seconds double precision, exhausted boolean, until timestamptz, description text,
    command_to_add text
) LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY
        SELECT nullif(b.seat, ''), NULL::bigint, b.unit, spent_by(b, v_now), limit_at(b, v_now),
            limit_at(b, v_now) - b.amount, date_part('epoch', b.span),
            coalesce(b.exhausted_until > v_now, false),
            CASE WHEN b.exhausted_until > v_now THEN b.exhausted_until END,
            describe_budget(b), command_to_add(b)
        FROM budget b ORDER BY b.seat, b.unit, b.span;
    RETURN QUERY
        WITH in_play (ids) AS (
            SELECT ARRAY(SELECT id FROM agent_org_handoff WHERE is_open
                         UNION SELECT unnest(causes) FROM agent_org_handoff WHERE is_open
                         UNION SELECT unnest(causes) FROM agent_org_handoff WHERE set_aside)
            WHERE EXISTS (SELECT FROM account a WHERE a.unit IS NOT NULL))
        SELECT NULL::text, a.request, a.unit, spent_on(a), a.amount, 0::numeric,
            NULL::double precision, a.exhausted_at IS NOT NULL, NULL::timestamptz,
            describe_budget(a), command_to_add(a)
        FROM in_play, accounts_above(ids) a WHERE (a.unit IS NULL) IS FALSE ORDER BY a.request;
END $$;

-- All time, by seat and model. The model is '' where none was named.
CREATE FUNCTION list_usage(p_credential text) RETURNS SETOF seat_usage
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT * FROM seat_usage ORDER BY seat, model;
END $$;

-- For a request and all that it led to. No row if nothing has been charged to it.
CREATE FUNCTION request_usage(p_credential text, p_request bigint)
RETURNS TABLE (input_tokens bigint, output_tokens bigint, usd numeric)
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT a.input_tokens::bigint, a.output_tokens::bigint, round(a.usd, 9)
        FROM account a WHERE a.request = p_request;
END $$;
