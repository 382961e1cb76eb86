-- Deleting history, which happens only when an operator asks.

-- Whole threads go together, once nothing in them is open, unread or recent. Unread acks and
-- copies of reminders say nothing once their request has closed, so they keep no thread.
CREATE FUNCTION prune(p_older_than interval, OUT messages bigint, OUT sessions bigint)
LANGUAGE plpgsql /* caller: owner, full scans */ AS $$
DECLARE
    cutoff timestamptz := now() - p_older_than;
BEGIN
    -- An account remembers which requests led to its own, after those are gone.
    PERFORM open_accounts(ARRAY(
        SELECT DISTINCT unnest(requests_behind(m)) FROM agent_org_handoff m
        WHERE causes IS NOT NULL AND (is_open OR unread OR set_aside)));

    WITH RECURSIVE threaded (id, root) AS (
        SELECT id, id FROM agent_org_handoff WHERE reply_to IS NULL AND copy_of IS NULL
        UNION ALL
        SELECT m.id, threaded.root
        FROM threaded JOIN agent_org_handoff m ON coalesce(m.reply_to, m.copy_of) = threaded.id
    ), finished AS (
        SELECT root FROM threaded JOIN agent_org_handoff m USING (id) GROUP BY root
        HAVING bool_and(
            greatest(created_at, closed_at) < cutoff AND NOT is_open AND seen AND NOT set_aside
            AND (NOT unread OR kind = 'ack' OR kind = 'reminder' AND quiet))
    )
    DELETE FROM agent_org_handoff WHERE id IN (SELECT id FROM threaded JOIN finished USING (root));
    GET DIAGNOSTICS messages = ROW_COUNT;
    DELETE FROM answer_commit WHERE NOT EXISTS (SELECT FROM agent_org_handoff WHERE id = answer);

    DELETE FROM session WHERE NOT running AND ended_at < cutoff;
    GET DIAGNOSTICS sessions = ROW_COUNT;
    -- The wake limit still counts those inside its longest window.
    DELETE FROM wake USING seat s WHERE s.name = wake.seat AND wake.at < cutoff
        AND wake.at < now() - coalesce(s.limit_windows[cardinality(s.limit_windows)], '0');
    DELETE FROM approval WHERE state NOT IN ('pending', 'once', 'always')
        AND greatest(asked_at, decided_at) < cutoff;
    PERFORM prune_spending(cutoff);
    -- A mirror tells an edit from a file that is behind by the version that the file last held.
    DELETE FROM board_version v WHERE NOT latest AND written_at < cutoff
        AND NOT EXISTS (SELECT FROM board_file f WHERE (f.key, f.version) = (v.key, v.version));
    DELETE FROM listener_run WHERE ended_at < cutoff AND id NOT IN (SELECT run FROM host);
END $$;

-- Deletes what a seat has sent lately, read or not, and returns how many messages and board
-- versions that was. It keeps requests that were read, each request's first answer, and each key's
-- current value.
CREATE FUNCTION drop_flood(p_seat text, p_since interval) RETURNS bigint
LANGUAGE plpgsql /* caller: owner, full scans */ AS $$
DECLARE
    cutoff timestamptz := now() - p_since;
    flood bigint[];
    versions bigint;
BEGIN
    PERFORM lock_seat(p_seat);
    flood := ARRAY(
        SELECT id FROM agent_org_handoff m WHERE sender = p_seat AND created_at >= cutoff AND CASE
            WHEN is_request(kind) THEN read_at IS NULL AND outcome IS DISTINCT FROM 'answered'
            WHEN kind = 'answer' THEN EXISTS (
                SELECT FROM agent_org_handoff WHERE reply_to = m.reply_to AND kind = 'answer' AND id < m.id)
            ELSE copy_of IS NULL END);
    PERFORM ring('mail', (lock_seat(name)).host, name), forget_wake(name) FROM (
        SELECT name FROM seat WHERE name IN (
            SELECT recipient FROM agent_org_handoff WHERE id IN (SELECT unnest(flood)) AND NOT quiet)
        ORDER BY name) AS recipients;
    PERFORM close_promise(m, 'cancelled', NULL) FROM agent_org_handoff m
    WHERE id IN (SELECT unnest(flood)) AND produces IS NOT NULL;
    DELETE FROM agent_org_handoff WHERE id IN (SELECT unnest(flood))
        OR copy_of IN (SELECT unnest(flood)) OR sender = 'wakebus' AND reply_to IN (SELECT unnest(flood));
    -- Others' replies to the flood stay, as threads of their own.
    UPDATE agent_org_handoff SET reply_to = NULL WHERE reply_to IN (SELECT unnest(flood));

    DELETE FROM board_version v WHERE author = p_seat AND written_at >= cutoff AND NOT latest
        AND NOT EXISTS (SELECT FROM board_file f WHERE (f.key, f.version) = (v.key, v.version));
    GET DIAGNOSTICS versions = ROW_COUNT;
    PERFORM ring_clock(p_seat);
    RETURN cardinality(flood) + versions;
END $$;
