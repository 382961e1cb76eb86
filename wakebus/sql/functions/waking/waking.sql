-- Deciding a wake. These look at the seat as it is, not at what just happened, so a doorbell that
-- is lost, doubled or forged changes nothing. The caller holds the seat's lock.

-- What the listener is to do: boot, notify or nudge; retry, to look again shortly; or error.
CREATE TYPE action AS (
    verb text, seat text, session bigint, token text, text text, conversation text, hidden boolean
);

-- Acks each new request, and returns whether new mail is still unread. A request's reminder counts
-- from now, unless no wake can reach the live session: then it waits for the first wake or read.
CREATE FUNCTION acknowledge(s seat, live session, p_obstacle text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    m record;
    v_now timestamptz := clock_timestamp();
    is_reachable boolean :=
        live.id IS NULL OR live.nudgeable OR has_wake_outstanding(live) OR s.human;
    any_unread boolean := false;
    taken integer := 0;
BEGIN
    IF NOT s.human AND latest_exhaustion() IS NOT NULL THEN
        PERFORM set_aside_exhausted(s);
    END IF;
    FOR m IN
        UPDATE agent_org_handoff
        SET seen = true,
            acked_at = CASE WHEN is_request(kind) THEN coalesce(acked_at, v_now) END,
            remind_at = CASE WHEN is_open AND NOT (held OR reminded) AND (is_reachable OR NOT unread)
                THEN reminder_clock(s) + coalesce(remind_after, s.remind_after) END,
            reminder_waits_for = CASE WHEN is_open AND unread AND NOT (reminded OR is_reachable)
                THEN 'first wake' END
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM agent_org_handoff WHERE recipient = s.name AND NOT seen
            LIMIT step_size()))
        RETURNING id, sender, kind, unread, held, set_aside, depth, is_open, acked_at
    LOOP
        any_unread := any_unread OR m.unread;
        taken := taken + 1;
        CONTINUE WHEN m.acked_at IS DISTINCT FROM v_now;
        INSERT INTO agent_org_handoff (sender, recipient, kind, reply_to, quiet, seen, body)
        VALUES ('wakebus', m.sender, 'ack', m.id, true, true, CASE
            WHEN m.held THEN 'Received, but held for the operator: requests are nested too deeply.'
            WHEN NOT m.is_open THEN 'Received.'
            WHEN m.set_aside THEN 'Received, but deferred, because its task''s budget is used up.'
            WHEN p_obstacle IS NOT NULL
                THEN 'Received, but deferred for ' || s.name || ', because ' || p_obstacle || '.'
            WHEN s.human THEN 'Received, and in the inbox of ' || s.name || '.'
            ELSE 'Received, acting.' END);
        IF m.held THEN
            PERFORM tell_operator(format(
                'The %s %s from %s to %s is held, because it is nested %s deep and may be a loop. '
                'Look with `cw show %2$s`, then `cw release` or `cw cancel %2$s`.',
                m.kind, m.id, m.sender, s.name, m.depth))
            WHERE NOT EXISTS (
                SELECT FROM agent_org_handoff
                WHERE sender = m.sender AND is_open AND held AND id < m.id);
        END IF;
    END LOOP;
    IF taken = step_size() THEN
        PERFORM ring('mail', s.host, s.name);
    END IF;
    RETURN any_unread;
END $$;

-- Names the newest unread mail, or is null if there is none. A wake carries no bodies: engines
-- show it to the model as the user's own words.
CREATE FUNCTION wake_text(p_seat text, p_with_reports boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    items text[] := ARRAY(
        SELECT kind || ' ' || id || ' from ' || sender
            || CASE WHEN read_at IS NOT NULL THEN ' (again: your work on it was interrupted)' ELSE '' END
        FROM agent_org_handoff
        WHERE recipient = p_seat AND unread AND NOT quiet AND (p_with_reports OR kind <> 'report')
        ORDER BY quiet DESC, id DESC LIMIT 11);
BEGIN
    RETURN CASE WHEN items <> '{}' THEN
        'wakebus: ' || p_seat || ' has mail: ' || array_to_string(items[:10], ', ')
        || CASE WHEN cardinality(items) > 10 THEN ' and more' ELSE '' END
        || '. Read it with the inbox tool or `cw inbox`, and reply to each request.' END;
END $$;

CREATE FUNCTION boot(s seat, p_text text) RETURNS action LANGUAGE plpgsql AS $$
DECLARE
    how text := CASE WHEN s.human THEN 'notify' ELSE 'boot' END;
    lease record;
BEGIN
    lease := take_lease(s, how, s.nudgeable);
    PERFORM record_wake(s, how, lease.session);
    RETURN (how, s.name, lease.session, lease.token, p_text, s.conversation, s.hidden);
EXCEPTION WHEN OTHERS THEN
    -- Keeps the ack, and tells a broken boot from a broken ack.
    RETURN ('error', s.name, NULL, NULL, SQLERRM, NULL, s.hidden)::action;
END $$;

CREATE FUNCTION nudge(s seat, live session) RETURNS action LANGUAGE plpgsql AS $$
DECLARE
    v_text text;
BEGIN
    IF is_owed_nudge(s, live) THEN
        v_text := wake_text(s.name, true);
    ELSIF next_nudge_at(s, live) <= clock_timestamp() THEN
        v_text := wake_text(s.name, false);
        IF v_text IS NOT NULL AND has_ignored_its_wakes(live) THEN
            PERFORM give_up_on(s, live);
            RETURN NULL;
        END IF;
    END IF;
    IF v_text IS NULL THEN
        RETURN NULL;
    END IF;
    PERFORM record_wake(s, 'nudge', live.id);
    RETURN ('nudge', s.name, live.id, NULL, v_text, NULL, s.hidden)::action;
END $$;

CREATE FUNCTION attend(s seat, h host, p_has_room boolean) RETURNS action LANGUAGE plpgsql AS $$
DECLARE
    live session := live_session(s.name);
    o obstacle := obstacle_to(s, live.id IS NOT NULL, h.down);
    reason text := o.reason;
    crowded boolean := reason IS NULL AND live.id IS NULL AND NOT (p_has_room OR s.human OR s.hidden);
    had_news boolean := s.news;
    v_text text;
    act action;
BEGIN
    s.news := acknowledge(
        s, live, CASE WHEN crowded THEN 'its host is at its session cap' ELSE reason END) OR s.news;

    IF reason IS NULL AND live.id IS NULL AND may_boot_for_mail(s) THEN
        v_text := wake_text(s.name, false);
        IF v_text IS NULL THEN
            s.news := false;
        ELSIF NOT crowded THEN
            act := boot(s, v_text);
        END IF;
    ELSIF reason IS NULL AND live.nudgeable AND live.revoked IS NULL THEN
        act := nudge(s, live);
        s.news := s.news AND (act.verb IS NOT NULL OR wake_text(s.name, true) IS NOT NULL);
    END IF;

    IF had_news AND act.verb <> 'error' THEN
        PERFORM start_reminders(s);
    END IF;
    crowded := crowded AND v_text IS NOT NULL;
    IF coalesce(act.verb, 'error') = 'error'
        AND (s.news <> had_news OR crowded <> (s.queued_at IS NOT NULL))
    THEN
        PERFORM defer_wake(s.name, s.news, crowded);
    END IF;
    IF s.checkout IS NOT NULL THEN
        PERFORM pass_checkout_on(s, o.cause IS NOT DISTINCT FROM 'checkout');
    END IF;
    RETURN act;
END $$;

-- The listener's step for seats whose doorbell rang, named with spaces between. Seats that queue
-- for a place under the cap go first. Idle and blocked sessions take up no place.
CREATE FUNCTION wake_seats(p_host text, p_run bigint, p_seats text) RETURNS SETOF action
LANGUAGE plpgsql /* caller: listener */ AS $$
DECLARE
    h host := host_of_run(p_host, p_run);
    places integer;
    queue text[];
    reserved integer;
    commit_mode text;  -- an assignment costs less than PERFORM
    v_name text;
    s seat;
    act action;
BEGIN
    -- The boot does not wait for this commit to reach the disk. A crash can undo only the ack and the
    -- lease together, and any later durable commit makes them durable too.
    commit_mode := set_config('synchronous_commit', 'off', true);

    SELECT free, ARRAY(SELECT name FROM seat WHERE host = p_host AND queued_at IS NOT NULL
                       ORDER BY queued_at LIMIT greatest(free, 0))
    INTO places, queue
    FROM (SELECT h.max_sessions - count(*) AS free FROM session live
          WHERE host = p_host AND running AND capped AND NOT is_idle(live)
              AND NOT is_blocked(seat)) AS cap;
    reserved := cardinality(queue);

    FOREACH v_name IN ARRAY queue || string_to_array(p_seats, ' ') LOOP
        -- Skipping a locked seat keeps one slow caller from delaying the others.
        SELECT * INTO s FROM seat WHERE name = v_name FOR NO KEY UPDATE SKIP LOCKED;
        IF NOT FOUND THEN
            RETURN QUERY SELECT 'retry', name, NULL::bigint, NULL, NULL, NULL, hidden
                FROM seat WHERE name = v_name;
            places := places - (reserved > 0)::integer;
        ELSIF coalesce(s.host, p_host) = p_host THEN
            act := attend(s, h, places > 0);
            IF act.verb IS NOT NULL THEN
                RETURN NEXT act;
            ELSIF reserved > 0 THEN
                -- It no longer wants the place, so look again for the next in the queue.
                RETURN NEXT ('retry', s.name, NULL, NULL, NULL, NULL, s.hidden)::action;
            END IF;
            IF reserved > 0 OR act.verb = 'boot' AND NOT s.hidden THEN
                places := places - 1;
            END IF;
        END IF;
        reserved := reserved - 1;
    END LOOP;
END $$;
