-- What became of tasks, for `cw report`, `cw show` and the dashboard.

-- Found by halving, since ids grow with time and an index of times would slow every send.
CREATE FUNCTION last_mail_before(p_at timestamptz) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    low bigint := 0;
    high bigint := (SELECT max(id) FROM agent_org_handoff);
    middle bigint;
BEGIN
    WHILE low < high LOOP
        middle := high - (high - low) / 2;
        IF (SELECT created_at FROM agent_org_handoff WHERE id >= middle ORDER BY id LIMIT 1) < p_at THEN
            low := middle;
        ELSE
            high := middle - 1;
        END IF;
    END LOOP;
    RETURN low;
END $$;

-- The request and the first of those that it led to.
CREATE FUNCTION requests_below(p_id bigint, p_limit integer) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    reached bigint[] := ARRAY[p_id];
    place integer := 0;
BEGIN
    WHILE place < cardinality(reached) AND cardinality(reached) <= p_limit LOOP
        place := place + 1;
        reached := reached || ARRAY(
            SELECT child FROM agent_org_handoff m, requests_caused_by(m) AS child
            WHERE m.id = reached[place] AND child <> ALL (reached) LIMIT p_limit);
    END LOOP;
    RETURN reached;
END $$;

CREATE FUNCTION commits_as_json(p_request bigint) RETURNS json LANGUAGE sql AS $$
    SELECT coalesce(json_agg(json_build_array(sha, subject, seat, branch)), '[]')
    FROM commits_of(p_request)
$$;

-- The tasks that are open, or were at work since then: the failed, the open, and then the dearest.
-- `counts` is by state, and also covers those past the limit.
CREATE FUNCTION list_tasks(p_credential text, p_since interval, p_limit integer) RETURNS TABLE (
    id bigint, state text, usd numeric, sender text, recipient text, sent_at timestamptz,
    seconds double precision, text text, result text, seats text[], failed_requests bigint[],
    commits json, counts json
) LANGUAGE plpgsql /* caller: anyone */ AS $$
#variable_conflict use_column
DECLARE
    cutoff timestamptz := clock_timestamp() - p_since;
    older bigint := last_mail_before(cutoff);
    active bigint[];
BEGIN
    PERFORM identify_operator(p_credential);
    active := ARRAY(
        SELECT CASE WHEN is_request(kind) THEN id ELSE reply_to END FROM agent_org_handoff
        WHERE id > older AND kind <> 'ack' AND (causes IS NULL OR causes = '{}')
        UNION SELECT id FROM agent_org_handoff WHERE is_open
        UNION SELECT unnest(tasks) FROM model_call WHERE at > cutoff);
    RETURN QUERY
        WITH task AS (
            SELECT m.id, coalesce(m.outcome, 'open') AS state,
                coalesce((SELECT round(usd, 9) FROM account WHERE request = m.id), 0) AS usd
            FROM agent_org_handoff m
            WHERE m.id = ANY (active) AND is_request(kind) AND (causes IS NULL OR causes = '{}')
                AND recipient <> ALL (ARRAY(SELECT name FROM seat WHERE human OR hidden))
                AND sender <> ALL (ARRAY(SELECT name FROM canary_seat))
        ), first AS MATERIALIZED (
            SELECT *, row_number() OVER (
                ORDER BY state <> 'failed', state <> 'open', usd DESC, id DESC) AS place
            FROM task ORDER BY place LIMIT p_limit)
        SELECT m.id, first.state, first.usd, m.sender, m.recipient, m.created_at,
            date_part('epoch', coalesce(m.closed_at, clock_timestamp()) - m.created_at),
            left(m.body, 2000),
            CASE m.outcome WHEN 'failed' THEN cause_of_failure(m, last_session_on(m)) ELSE (
                SELECT left(body, 2000) FROM agent_org_handoff
                WHERE reply_to = m.id AND kind IN ('answer', 'progress')
                ORDER BY kind = 'answer' DESC, id + 0 DESC LIMIT 1) END,
            below.seats, below.failed, commits_as_json(m.id),
            (SELECT json_object_agg(state, total)
             FROM (SELECT state, count(*) AS total FROM task GROUP BY state) AS by_state)
        FROM first JOIN agent_org_handoff m USING (id),
        LATERAL (
            SELECT array_agg(recipient ORDER BY id) AS seats,
                coalesce(array_agg(id ORDER BY id) FILTER (WHERE outcome = 'failed' AND id <> m.id), '{}')
                    AS failed
            FROM agent_org_handoff WHERE id = ANY ((SELECT requests_below(m.id, 200))::bigint[])
        ) AS below
        ORDER BY place;
END $$;

CREATE FUNCTION list_spend(p_credential text, p_since interval)
RETURNS TABLE (seat text, input_tokens bigint, output_tokens bigint, usd numeric)
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    cutoff timestamptz := clock_timestamp() - p_since;
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT c.seat, sum(c.tokens - c.output_tokens)::bigint, sum(c.output_tokens)::bigint,
            sum(c.usd)
        FROM model_call c WHERE at > cutoff GROUP BY c.seat ORDER BY 4 DESC, 1;
END $$;

-- Those that read the request or mail about it, or that were booted for it and read nothing.
CREATE FUNCTION sessions_on(m agent_org_handoff) RETURNS SETOF session LANGUAGE sql AS $$
    SELECT * FROM session s
    WHERE seat = m.recipient AND origin <> 'notify'
        AND started_at <= coalesce(m.closed_at, 'infinity') AND coalesce(ended_at > m.created_at, true)
        AND CASE WHEN last_read IS NULL
            THEN origin = 'boot' AND started_at BETWEEN m.created_at AND coalesce(m.read_at, 'infinity')
                AND NOT m.held
            ELSE m.read_at BETWEEN started_at AND coalesce(ended_at, 'infinity') OR EXISTS (
                SELECT FROM agent_org_handoff r
                WHERE r.id = ANY (s.last_read) AND m.id = ANY (requests_behind(r))) END
$$;

-- For each request: its cost with all that it led to, and its recipient's last 20 sessions on it.
CREATE FUNCTION work_on_requests(p_credential text, p_ids bigint[])
RETURNS TABLE (request bigint, usd numeric, sessions json)
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY SELECT m.id,
        coalesce((SELECT round(a.usd, 9) FROM account a WHERE a.request = m.id), 0),
        (SELECT coalesce(json_agg(json_build_array(
                s.id, s.seat, s.host, s.origin, s.started_at, s.ended_at, s.exit_status) ORDER BY s.id), '[]')
         FROM (SELECT * FROM sessions_on(m) AS found ORDER BY found.id + 0 DESC LIMIT 20) AS s)
        FROM agent_org_handoff m WHERE m.id = ANY (p_ids[:1000]) AND is_request(m.kind);
END $$;

CREATE FUNCTION list_commits(p_credential text, p_request bigint) RETURNS json
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
BEGIN
    RETURN coalesce((
        SELECT commits_as_json(id) FROM agent_org_handoff m WHERE id = p_request AND may_read(who, m)
    ), '[]');
END $$;
