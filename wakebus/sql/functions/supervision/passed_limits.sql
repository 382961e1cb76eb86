-- The sweep's rules for limits and budgets that failed to hold. Spending is added up from the calls
-- themselves, and not from the running totals that the budgets use.

CREATE FUNCTION note_new_limits() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.limits_since := clock_timestamp();
    RETURN NEW;
END $$;

CREATE TRIGGER new_limits
    BEFORE UPDATE OF limit_counts, limit_windows, max_depth, human, max_turn, most_messages ON seat
    FOR EACH ROW WHEN (
        (NEW.limit_counts, NEW.limit_windows, NEW.max_depth, NEW.human, NEW.max_turn, NEW.most_messages)
        IS DISTINCT FROM
        (OLD.limit_counts, OLD.limit_windows, OLD.max_depth, OLD.human, OLD.max_turn, OLD.most_messages))
    EXECUTE FUNCTION note_new_limits();

CREATE TRIGGER new_limits BEFORE UPDATE OF max_sessions ON host
    FOR EACH ROW WHEN (NEW.max_sessions <> OLD.max_sessions) EXECUTE FUNCTION note_new_limits();

-- Whether the calls between these times use up the budget, with all that was added since p_from.
CREATE FUNCTION is_used_up(b budget, p_from timestamptz, p_to timestamptz) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT sum(CASE b.unit WHEN 'usd' THEN usd ELSE tokens END) >= b.amount + (
        SELECT coalesce(sum(amount), 0) FROM budget_addition
        WHERE seat = b.seat AND unit = b.unit AND at > p_from)
    FROM (SELECT usd, tokens FROM model_call WHERE b.seat = '' AND at > p_from AND at <= p_to
          UNION ALL
          SELECT usd, tokens FROM model_call WHERE seat = b.seat AND at > p_from AND at <= p_to) AS calls
$$;

-- What has happened in the last hour. A budget's host is '', since it holds for all hosts.
CREATE FUNCTION passed_limits(p_hosts text[], p_late interval)
RETURNS TABLE (rule text, host text, subject text, note text) LANGUAGE sql AS $$
    WITH spenders AS MATERIALIZED (
        SELECT seat, session, max(at) AS last_at FROM model_call
        WHERE at > now() - interval '1 hour' GROUP BY seat, session
    ), booted AS MATERIALIZED (
        -- A call that is under way may finish. So what counts is when the session was booted, or
        -- was let go on after an earlier call. A person's own session is never stopped.
        SELECT c.seat, c.session, greatest(s.started_at, earlier.at) AS let_go_at, earlier.tasks
        FROM spenders c JOIN session s ON s.id = c.session AND s.origin = 'boot'
        LEFT JOIN LATERAL (
            SELECT at, tasks FROM model_call
            WHERE seat = c.seat AND at BETWEEN s.started_at AND c.last_at - p_late AND session = s.id
            ORDER BY at DESC LIMIT 1) AS earlier ON true
    ), scopes AS MATERIALIZED (
        SELECT coalesce(c.seat, '') AS seat, max(last_at) AS last_at,
            -- Less a moment, as another session may have used the budget up just then.
            max(let_go_at) - p_late / 10 AS let_go_at
        FROM spenders c LEFT JOIN booted USING (session) GROUP BY ROLLUP (c.seat)
    )
    SELECT 'budget', '', coalesce(nullif(b.seat, ''), 'the bus'),
        spell_amount(unit, amount) || '/' || spell_duration(span)
    FROM budget b JOIN scopes USING (seat)
    WHERE CASE WHEN exhausted_until > last_at
        THEN told_at < let_go_at AND is_used_up(b, last_at - span, let_go_at)
        ELSE is_used_up(b, last_at - span, last_at) AND is_used_up(b, now() - span, now()) END

    UNION ALL
    SELECT 'budget', '', 'request ' || request, spell_amount(unit, amount)
    FROM account a JOIN agent_org_handoff m ON m.id = a.request AND m.is_open
    WHERE unit IS NOT NULL AND amount <= CASE unit WHEN 'usd' THEN usd ELSE input_tokens + output_tokens END
        AND (exhausted_at IS NULL OR EXISTS (
            SELECT FROM booted WHERE request = ANY (tasks) AND let_go_at > exhausted_at + p_late))

    UNION ALL
    SELECT 'wake limit', s.host, s.name, most || '/' || spell_duration(within)
    FROM seat s, unnest(s.limit_counts, s.limit_windows) AS limits (most, within)
    WHERE s.host = ANY (p_hosts) AND NOT (s.human OR s.hidden) AND s.wakes > most AND EXISTS (
        SELECT FROM wake last JOIN wake first ON first.seat = s.name AND first.number = s.wakes - most
        WHERE last.seat = s.name AND last.number = s.wakes AND last.at < first.at + within
            AND last.at > greatest(s.limits_since, now() - interval '1 hour'))

    -- A session that has been idle or blocked may rightly come back to a host that is full.
    UNION ALL
    SELECT 'cap', h.name, 'max_sessions', 'it is ' || h.max_sessions
    FROM host h JOIN sessions_at_work() w ON w.host = h.name
    WHERE h.name = ANY (p_hosts) AND w.capped AND w.woken_by = 'boot' AND w.started_at > h.limits_since
        AND w.turn_began_at = w.started_at
        AND (w.busy IS NULL OR w.seat IN (SELECT name FROM seat WHERE engine IS NOT NULL))
        AND w.seat NOT IN (SELECT seat FROM waiter)
    GROUP BY h.name HAVING count(*) > h.max_sessions

    UNION ALL
    SELECT 'depth', s.host, s.name, 'cw show ' || min(m.id)
    FROM agent_org_handoff m JOIN seat s ON s.name = m.sender JOIN seat asked ON asked.name = m.recipient
    WHERE m.is_open AND NOT (m.held OR asked.human) AND m.depth > s.max_depth AND s.host = ANY (p_hosts)
        AND m.created_at > greatest(s.limits_since, asked.limits_since)
    GROUP BY s.name

    -- Twice, since a new worktree's set-up may take as long again.
    UNION ALL
    SELECT 'max_turn', s.host, s.name, 'it is ' || spell_duration(s.max_turn)
    FROM session live JOIN seat s ON s.name = live.seat JOIN host h ON h.name = s.host
    WHERE live.running AND live.ended_at IS NULL AND live.origin = 'boot' AND live.busy IS NOT FALSE
        AND h.name = ANY (p_hosts) AND live.started_at > s.limits_since
        AND greatest(live.turn_began_at, h.awake_since) + 2 * s.max_turn < known_time(h) - p_late

    -- Twice, since sends that have not yet committed do not see each other.
    UNION ALL
    SELECT 'send limit', s.host, s.name, 'it is ' || s.most_messages || ' messages an hour'
    FROM seat s JOIN sent_volume v ON v.seat = s.name
    WHERE s.host = ANY (p_hosts) AND v.period > greatest(s.limits_since, now() - interval '55 minutes')
    GROUP BY s.name HAVING sum(v.messages) > 2 * s.most_messages + 10
$$;
