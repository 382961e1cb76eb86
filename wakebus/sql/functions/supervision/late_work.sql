-- The sweep's rules for work that is owed and late. Like those of stuck_seats.sql, they read the
-- tables and call none of the listener's predicates.

-- On a host that sleeps, time is known to have passed only up to its last heartbeat.
CREATE FUNCTION known_time(h host) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN h.sleeps THEN h.heartbeat_at ELSE now() END
$$;

-- The ids of one class of advisory locks that are held in this database.
CREATE FUNCTION held_locks(p_class integer) RETURNS SETOF integer LANGUAGE sql AS $$
    SELECT objid::integer FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 2 AND classid = p_class::oid
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
$$;

-- The running sessions that take up a place under the cap, or a turn in a checkout.
CREATE FUNCTION sessions_at_work() RETURNS SETOF session LANGUAGE sql AS $$
    SELECT * FROM session WHERE running AND (busy IS NOT FALSE OR unheeded > 0)
        AND seat NOT IN (SELECT seat FROM waiter WHERE id IN (SELECT held_locks(waiter_locks())))
$$;

-- Until when the seat's wake limits hold it back, or last did.
CREATE FUNCTION wake_limited_until(s seat) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT max(at + within) FROM unnest(s.limit_counts, s.limit_windows) AS limits (most, within)
    JOIN wake ON seat = s.name AND number = s.wakes + 1 - most
$$;

-- What should have been done at least p_late ago, for the seats of these hosts.
CREATE FUNCTION late_work(p_hosts text[], p_late interval)
RETURNS TABLE (rule text, host text, subject text, note text) LANGUAGE sql AS $$
    WITH at_work AS MATERIALIZED (
        SELECT seat, host, capped, ended_at FROM sessions_at_work()
    ), hosts AS MATERIALIZED (
        SELECT h.name, h.sleeps, h.sessions_listed_at, known_time(h) - p_late AS due, r.started_at,
            h.max_sessions - (SELECT count(*) FROM at_work WHERE host = h.name AND capped) AS room
        FROM host h JOIN listener_run r ON r.id = h.run WHERE h.name = ANY (p_hosts)
    ), inbox AS MATERIALIZED (
        SELECT recipient, min(created_at) AS any_since,
            min(created_at) FILTER (WHERE kind <> 'report') AS waking_since
        FROM agent_org_handoff WHERE unread AND NOT quiet GROUP BY recipient
    ), seats AS MATERIALIZED (
        -- Any listener serves a seat that has no host.
        SELECT s.name, h.name AS host, h.due, h.room, s AS seat, live, any_since, waking_since
        FROM seat s
        JOIN hosts h ON h.name = coalesce(s.host, (SELECT name FROM hosts ORDER BY sleeps, name LIMIT 1))
        LEFT JOIN session live ON live.seat = s.name AND live.ended_at IS NULL
        LEFT JOIN inbox ON recipient = s.name
        WHERE NOT s.hidden
    ), checkouts AS MATERIALIZED (
        SELECT s.host, checkout, array_agg(name) FILTER (WHERE w.seat IS NOT NULL) AS working,
            min(awaits_checkout_since) FILTER (WHERE NOT paused) AS longest_wait
        FROM seat s LEFT JOIN at_work w ON w.seat = s.name AND w.ended_at IS NULL
        WHERE checkout IS NOT NULL GROUP BY s.host, checkout
    ), free AS MATERIALIZED (
        -- Seats with something to be woken for, and no reason to wait but perhaps the session cap.
        SELECT s.* FROM seats s
        LEFT JOIN checkouts c ON (c.host, c.checkout) = (s.host, (seat).checkout)
        WHERE (any_since IS NOT NULL OR (seat).clock_stopped_at IS NOT NULL)
            AND (seat).wakeable AND NOT ((seat).paused OR (seat).retired)
            AND ((live).id IS NOT NULL OR coalesce((seat).retry_at < due, true))
            AND coalesce(array_remove(c.working, s.name), '{}') = '{}'
            AND coalesce((seat).awaits_checkout_since, 'infinity') <= coalesce(longest_wait, 'infinity')
            AND CASE WHEN (seat).human THEN true ELSE
                coalesce(wake_limited_until(seat) < due, true) AND NOT EXISTS (
                    SELECT FROM budget b WHERE b.seat IN ('', s.name) AND exhausted_until >= due
                        AND ((s.seat).engine IS NOT NULL OR (s.seat).reports_usage)) END
    ), unbooted AS (
        SELECT *, row_number() OVER (PARTITION BY host ORDER BY (seat).queued_at, name) AS place
        FROM free WHERE (live).id IS NULL AND NOT (seat).human AND waking_since < due
    ), sleepers AS NOT MATERIALIZED (
        SELECT * FROM seats
        WHERE (live).id IS NULL AND waking_since IS NULL AND NOT ((seat).human OR (seat).paused)
    ), owed AS MATERIALIZED (
        SELECT m.id, m.remind_at, m.reminded, m.reminder_waits_for, m.deadline, m.created_at,
            m.seen AND NOT (m.held OR m.set_aside) AS counts, s.name, s.host, s.due,
            (s.seat).clock_lag, (s.seat).clock_stopped_at, (s.seat).retired, (s.live).id AS session
        FROM agent_org_handoff m JOIN seats s ON s.name = m.recipient WHERE m.is_open
    )
    SELECT 'intake', host, name, 'cw show ' || min(id)
    FROM agent_org_handoff JOIN seats ON name = recipient
    WHERE NOT seen AND created_at < due GROUP BY host, name

    UNION ALL
    SELECT 'timer', host, name, 'cw show ' || min(id)
    FROM agent_org_handoff JOIN seats ON name = recipient
    WHERE wake_at IS NOT NULL AND wake_at < due GROUP BY host, name

    UNION ALL
    SELECT 'deadline', host, name, 'cw show ' || min(id) FROM owed WHERE deadline < due
    GROUP BY host, name

    UNION ALL
    SELECT 'reminder', host, name, 'cw show ' || min(id) FROM owed
    WHERE counts AND created_at < due AND CASE
        WHEN remind_at IS NOT NULL THEN remind_at < due - clock_lag AND (
            clock_stopped_at IS NULL OR name IN (
                SELECT name FROM free WHERE (seat).tries < 3 AND (seat).queued_at IS NULL
                    AND ((live).id IS NOT NULL OR waking_since IS NULL)))
        WHEN reminder_waits_for = 'own wait' THEN session IS NOT NULL AND NOT (
            SELECT has_reason_to_wait(m) FROM agent_org_handoff m WHERE m.id = owed.id)
        ELSE reminder_waits_for IS NULL AND NOT reminded END
    GROUP BY host, name

    UNION ALL
    SELECT CASE WHEN (seat).queued_at IS NOT NULL THEN 'queue'
                WHEN (seat).awaits_checkout_since IS NOT NULL THEN 'checkout'
                WHEN (seat).retry_at IS NOT NULL THEN 'retry' ELSE 'boot' END,
        host, name, format('woken %s times so far', (seat).wakes)
    FROM unbooted WHERE place <= room

    UNION ALL
    SELECT 'page', host, name, format('paged %s times so far', (seat).wakes) FROM free
    WHERE (seat).human AND (seat).news AND (live).id IS NULL AND waking_since < due

    UNION ALL
    SELECT 'nudge', host, name, format('woken %s times so far', (seat).wakes) FROM free
    WHERE (live).nudgeable AND (live).revoked IS NULL AND (
        (seat).news AND (live).unheeded = 0 AND any_since < due
        OR waking_since < due AND (live).busy IS NOT TRUE AND NOT (live).given_up
            AND greatest((live).woken_at, (live).active_at) + (seat).nudge_again < due)

    UNION ALL
    SELECT 'request', host, name, 'cw show ' || min(id) FROM (
        SELECT host, name, id FROM owed WHERE retired AND created_at < due
        UNION ALL
        SELECT s.host, s.name, m.id FROM sleepers s JOIN agent_org_handoff m ON m.recipient = s.name
        WHERE m.is_open AND NOT (m.unread OR m.held OR m.set_aside) AND CASE
            WHEN has_reason_to_wait(m) THEN false
            -- Agents that have asked each other are left alone until the reminder is due.
            WHEN m.remind_at IS NOT NULL AND EXISTS (
                SELECT FROM agent_org_handoff
                WHERE is_open AND sender = s.name AND recipient = m.sender) THEN false
            -- A script may read a request outside any session, and still be working on it.
            ELSE (SELECT ended_at BETWEEN m.read_at AND s.due FROM session
                  WHERE seat = s.name ORDER BY id DESC LIMIT 1) END
    ) AS unattended GROUP BY host, name

    UNION ALL
    SELECT 'promise', host, name, 'cw board get ' || min(key)
    FROM board_promise p JOIN seats s ON s.name = p.seat
    WHERE p.made_at < due AND CASE WHEN p.request IS NOT NULL
        THEN NOT EXISTS (SELECT FROM agent_org_handoff WHERE id = p.request AND outcome IS NULL)
        ELSE name IN (SELECT name FROM sleepers) AND NOT EXISTS (
            SELECT FROM agent_org_handoff WHERE sender = s.name AND is_open
            UNION ALL SELECT FROM agent_org_handoff WHERE recipient = s.name AND wake_at IS NOT NULL
            UNION ALL SELECT FROM agent_org_handoff WHERE recipient = s.name AND set_aside
            UNION ALL SELECT FROM approval WHERE seat = s.name AND state = 'pending'
            UNION ALL SELECT FROM board_watch w JOIN board_promise other USING (key)
                WHERE w.seat = s.name AND other.seat <> s.name) END
    GROUP BY host, name

    UNION ALL
    SELECT 'set aside', host, name, 'cw show ' || min(id)
    FROM agent_org_handoff m JOIN seats ON name = recipient
    WHERE set_aside AND NOT EXISTS (
        SELECT FROM account own JOIN account above ON above.request = ANY (own.lineage)
        WHERE own.request = ANY (m.id || m.causes) AND above.amount <= CASE above.unit
            WHEN 'usd' THEN above.usd ELSE above.input_tokens + above.output_tokens END)
    GROUP BY host, name

    UNION ALL
    SELECT 'schedule', min(h.name), s.name, coalesce('due at ' || spell_moment(next_at), 'it has no time')
    FROM schedule s JOIN hosts h ON h.name = ANY (s.hosts) WHERE coalesce(next_at < due, true)
    GROUP BY s.name

    -- The new listener has sent a heartbeat without the session, so it has not adopted it either.
    UNION ALL
    SELECT 'reclaim', h.name, s.seat, 'session ' || s.id FROM session s JOIN hosts h ON h.name = s.host
    WHERE s.running AND greatest(s.heartbeat_at, s.active_at) < h.started_at
        AND h.sessions_listed_at > h.started_at

    UNION ALL
    SELECT 'stop', host, name, 'session ' || (live).id FROM seats WHERE (live).revoked IS NOT NULL
$$;

-- Looks once. A suspect is confirmed when every look for p_confirm has found it, since the listener
-- may be about to act: a seat that was just resumed has mail that looks long overdue.
CREATE FUNCTION look_for_late_work(p_hosts text[], p_late interval, p_confirm interval)
RETURNS TABLE (
    rule text, host text, suspected bigint, new bigint, confirmed bigint, subjects text[], notes text[]
) LANGUAGE sql /* caller: supervisor, full scans */ AS $$
    WITH found AS MATERIALIZED (
        SELECT * FROM late_work(p_hosts, p_late)
        UNION SELECT * FROM passed_limits(p_hosts, p_late)
    ), cleared AS (
        DELETE FROM suspect s WHERE NOT EXISTS (
            SELECT FROM found f WHERE (f.rule, f.host, f.subject, f.note) = (s.rule, s.host, s.subject, s.note))
    )
    INSERT INTO suspect SELECT * FROM found ON CONFLICT DO NOTHING;

    SELECT rule, host, count(*), count(*) FILTER (WHERE since > now() - p_confirm),
        count(*) FILTER (WHERE is_sure),
        (array_agg(subject ORDER BY subject) FILTER (WHERE is_sure))[:20],
        (array_agg(note ORDER BY subject) FILTER (WHERE is_sure))[:20]
    FROM suspect s LEFT JOIN host h ON h.name = s.host,
    -- Nothing records when a session was told to stop, so all of its time is counted here.
    LATERAL (SELECT greatest(since, CASE WHEN h.sleeps THEN h.awake_since END)
        <= known_time(h) - CASE rule WHEN 'stop' THEN p_late ELSE p_confirm END) AS it (is_sure)
    GROUP BY rule, host ORDER BY rule, host
$$;
