-- The sweep's rules for seats. They are stated here afresh, and do not call the listener's
-- predicates: a shared predicate would share its bug.

-- A seat's trouble, fit for an issue. A failure that a session reported may quote mail.
CREATE FUNCTION publishable_trouble(s seat) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN s.hidden OR s.trouble IS NULL OR failure IS NULL THEN s.trouble
                ELSE 'its session failed, and `cw status` says how' END
    FROM session WHERE seat = s.name AND ended_at IS NOT NULL ORDER BY id DESC LIMIT 1
$$;

-- Until when a budget, a vendor's usage limit or another seat's turn in their checkout holds the
-- seat back, or last did.
CREATE FUNCTION deferred_until(s seat) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT greatest(CASE WHEN s.at_usage_limit THEN s.retry_at END, (
        SELECT max(at) FROM (
            SELECT exhausted_until FROM budget WHERE seat IN ('', s.name)
            UNION ALL SELECT at FROM budget_addition WHERE seat IN ('', s.name)) AS ends (at)
        WHERE s.engine IS NOT NULL OR s.reports_usage), (
        SELECT max(coalesce(ended_at, now())) FROM seat other, LATERAL (
            SELECT ended_at FROM session WHERE seat = other.name AND (origin = 'boot' OR busy)
            ORDER BY id DESC LIMIT 1) AS latest
        WHERE (other.host, other.checkout) = (s.host, s.checkout) AND other.name <> s.name))
$$;

-- Whether the recipient waits for something that it needs for this request.
CREATE FUNCTION has_reason_to_wait(m agent_org_handoff) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT m.wake_at IS NOT NULL
        OR EXISTS (SELECT FROM agent_org_handoff
                   WHERE sender = m.recipient AND is_open AND m.id = ANY (coalesce(serves, causes)))
        OR EXISTS (SELECT FROM agent_org_handoff
                   WHERE recipient = m.recipient AND set_aside AND m.id = ANY (coalesce(serves, causes)))
        OR EXISTS (SELECT FROM approval
                   WHERE seat = m.recipient AND state = 'pending' AND m.id = ANY (serves || holds_back))
        OR EXISTS (SELECT FROM board_watch w JOIN board_promise p USING (key)
                   WHERE w.seat = m.recipient AND p.seat <> w.seat
                       AND m.created_at < greatest(w.looked_at, p.made_at))
$$;

-- Seats that are in trouble, one row for each kind and host, with the first few as examples.
CREATE FUNCTION troubled_seats(p_stale interval, p_unread interval, p_inactive interval)
RETURNS TABLE (kind text, host text, count bigint, seats text[], notes text[])
LANGUAGE sql /* caller: supervisor, full scans */ AS $$
    WITH watched AS MATERIALIZED (
        SELECT s.name, s.host, s.human, s AS seat, live AS session, h.awake_since,
            coalesce(h.sessions_listed_at, h.heartbeat_at) AS listed_at, known_time(h) AS now,
            s.tries >= 3 AND NOT s.at_usage_limit AND live.last_read IS NULL AS parked,
            longest.*,
            CASE WHEN NOT s.human AND s.wakes >= most_wakes THEN EXISTS (
                SELECT FROM wake WHERE seat = s.name AND number = s.wakes + 1 - most_wakes
                    AND at > now() - within) ELSE false END AS at_limit
        FROM seat s JOIN host h ON h.name = s.host
        LEFT JOIN session live ON live.seat = s.name AND live.ended_at IS NULL,
        LATERAL (SELECT s.limit_counts[cardinality(s.limit_counts)],
                        s.limit_windows[cardinality(s.limit_windows)]) AS longest (most_wakes, within)
        WHERE NOT (s.hidden OR s.retired OR s.paused OR h.down)
    ), unread AS (
        SELECT recipient, min(id) AS id, min(greatest(created_at, read_at)) AS since
        FROM agent_org_handoff WHERE unread AND NOT quiet AND kind <> 'report' GROUP BY recipient
    ), found (kind, host, seat, note) AS (
        SELECT 'parked', host, name, publishable_trouble(seat) FROM watched WHERE parked
        UNION ALL
        -- Not from `watched`, since a host on which no listener has run has no row.
        SELECT 'undeclared', s.host, s.name, 'it cannot be woken until that host lists it'
        FROM seat s LEFT JOIN host h ON h.name = s.host
        WHERE s.host IS NOT NULL AND h.down IS NOT TRUE
            AND NOT (s.wakeable OR s.human OR s.hidden OR s.retired OR s.paused)
        UNION ALL
        SELECT 'limit', host, name,
            format('it is at its wake limit of %s/%s', most_wakes, spell_duration(within))
        FROM watched WHERE at_limit
        UNION ALL
        -- Measured against the host's heartbeat, since the listener records its sessions' too.
        SELECT 'stale', host, name, 'pid ' || coalesce((session).pid::text, 'unknown') FROM watched
        WHERE (session).id IS NOT NULL
            AND greatest((session).heartbeat_at, awake_since) < listed_at - p_stale
        UNION ALL
        SELECT 'unread', host, name, 'cw show ' || u.id FROM watched JOIN unread u ON recipient = name
        WHERE NOT human AND (seat).wakeable AND NOT parked AND NOT at_limit
            AND (seat).queued_at IS NULL  -- late_work() knows whether the cap has room
            -- CASE keeps the costly test for the few seats that are late.
            AND CASE WHEN greatest(u.since, awake_since, (session).started_at) < now - p_unread
                THEN coalesce(greatest(deferred_until(seat), wake_limited_until(seat)) < now - p_unread, true)
                END
        UNION ALL
        SELECT 'inactive', host, name, 'cw show ' || min(m.id)
        FROM watched w JOIN agent_org_handoff m ON m.recipient = w.name
        WHERE NOT human AND (w.session).id IS NOT NULL
            AND m.is_open AND NOT (m.unread OR m.held OR m.set_aside)
            AND CASE WHEN greatest((w.session).active_at, awake_since) < now - p_inactive
                THEN coalesce(deferred_until(w.seat) < now - p_inactive, true)
                    AND NOT has_reason_to_wait(m) END
        GROUP BY host, name
    )
    SELECT kind, host, count(*), (array_agg(seat ORDER BY seat))[:20],
        (array_agg(note ORDER BY seat))[:20]
    FROM found GROUP BY kind, host ORDER BY kind, host
$$;
