-- Deleting history, which happens only when an operator asks.

-- Whole threads go together, once nothing in them is open, unread or recent. Unread acks and
-- copies of reminders say nothing once their request has closed, so they keep no thread.
CREATE FUNCTION prune(p_older_than interval, OUT messages bigint, OUT sessions bigint)
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    cutoff timestamptz := now() - p_older_than;
BEGIN
    WITH RECURSIVE threaded (id, root) AS (
        SELECT id, id FROM agent_org_handoff WHERE reply_to IS NULL AND copy_of IS NULL
        UNION ALL
        SELECT m.id, threaded.root
        FROM threaded JOIN agent_org_handoff m ON coalesce(m.reply_to, m.copy_of) = threaded.id
    ), finished AS (
        SELECT root FROM threaded JOIN agent_org_handoff m USING (id) GROUP BY root
        HAVING bool_and(
            greatest(created_at, closed_at) < cutoff AND NOT is_open AND seen
            AND (NOT unread OR kind = 'ack' OR kind = 'reminder' AND quiet))
    )
    DELETE FROM agent_org_handoff WHERE id IN (SELECT id FROM threaded JOIN finished USING (root));
    GET DIAGNOSTICS messages = ROW_COUNT;

    DELETE FROM session WHERE NOT running AND ended_at < cutoff;
    GET DIAGNOSTICS sessions = ROW_COUNT;
    -- The wake limit still counts those inside its longest window.
    DELETE FROM wake USING seat s WHERE s.name = wake.seat AND wake.at < cutoff
        AND wake.at < now() - coalesce(s.limit_windows[cardinality(s.limit_windows)], '0');
    -- A mirror tells an edit from a file that is behind by the version that the file last held.
    DELETE FROM board_version v WHERE NOT latest AND written_at < cutoff
        AND NOT EXISTS (SELECT FROM board_file f WHERE (f.key, f.version) = (v.key, v.version));
    DELETE FROM listener_run WHERE ended_at < cutoff AND id NOT IN (SELECT run FROM host);
END $$;
