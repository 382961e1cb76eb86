-- Requests that are sent on a cron line. A listener works out the times, by the database's clock,
-- and moving next_at on is what claims a run.

CREATE FUNCTION declare_schedules(p_host text, p_schedules jsonb) RETURNS void
LANGUAGE plpgsql /* caller: listener, full scans */ AS $$
BEGIN
    PERFORM refuse('schedules.%s.to: there is no seat named %s.', given.name, to_json(recipient)::text)
    FROM jsonb_populate_recordset(NULL::schedule, p_schedules) AS given
    WHERE NOT EXISTS (SELECT FROM seat WHERE name = recipient AND NOT (retired OR hidden));
    UPDATE schedule SET hosts = array_remove(hosts, p_host) WHERE p_host = ANY (hosts);
    INSERT INTO schedule AS old (name, hosts, cron, timezone, recipient, body, budget_unit, budget_amount)
    SELECT name, ARRAY[p_host], cron, timezone, recipient, body, budget_unit, budget_amount
    FROM jsonb_populate_recordset(NULL::schedule, p_schedules)
    ON CONFLICT (name) DO UPDATE SET hosts = old.hosts || p_host, cron = excluded.cron,
        timezone = excluded.timezone, recipient = excluded.recipient, body = excluded.body,
        budget_unit = excluded.budget_unit, budget_amount = excluded.budget_amount,
        next_at = CASE WHEN (old.cron, old.timezone) = (excluded.cron, excluded.timezone)
                       THEN old.next_at END;
    DELETE FROM schedule WHERE hosts = '{}';
    PERFORM ring('schedules', host, '') FROM (SELECT DISTINCT unnest(hosts) FROM schedule) AS h (host);
END $$;

CREATE FUNCTION schedules_of(p_host text)
RETURNS TABLE (name text, cron text, timezone text, next_at timestamptz, now timestamptz)
LANGUAGE sql /* caller: listener, full scans */ AS $$
    SELECT name, cron, timezone, next_at, clock_timestamp() FROM schedule WHERE p_host = ANY (hosts)
$$;

-- Moves the schedule on from p_due, and sends the run that was due, unless another host was first.
CREATE FUNCTION advance_schedule(p_name text, p_due timestamptz, p_next timestamptz) RETURNS void
LANGUAGE plpgsql /* caller: listener */ AS $$
DECLARE
    due schedule;
    sent receipt;
BEGIN
    UPDATE schedule SET next_at = p_next WHERE name = p_name AND next_at IS NOT DISTINCT FROM p_due
    RETURNING * INTO due;
    IF NOT FOUND OR p_due IS NULL THEN
        RETURN;
    ELSIF open_among(ARRAY[due.last_request]) <> '{}' THEN
        UPDATE schedule SET skipped = skipped + 1 WHERE name = p_name;
    ELSIF EXISTS (SELECT FROM seat WHERE name = due.recipient AND NOT retired) THEN
        sent := send(NULL, due.recipient, due.body,
                     p_budget_unit => due.budget_unit, p_budget_amount => due.budget_amount);
        UPDATE schedule SET last_request = sent.id, skipped = 0 WHERE name = p_name;
    ELSE
        INSERT INTO agent_org_handoff (sender, recipient, kind, idempotency_key, body)
        VALUES ('wakebus', 'operator', 'alert', format('schedule %s %s', p_name, current_date), format(
            'The schedule %s was not sent, because the seat %s is retired. Change its `to` in '
            'wakebus.yaml, and run: cw up', p_name, due.recipient))
        ON CONFLICT DO NOTHING;
    END IF;
END $$;

CREATE FUNCTION list_schedules(p_credential text) RETURNS TABLE (
    name text, recipient text, cron text, timezone text, next_at timestamptz, last_request bigint,
    skipped integer
) LANGUAGE plpgsql /* caller: anyone, full scans */ AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT s.name, s.recipient, s.cron, s.timezone, s.next_at, s.last_request, s.skipped
        FROM schedule s ORDER BY s.next_at, s.name;
END $$;
