-- Deciding a wake. These look at the seat as it is, not at what just happened, so a doorbell that
-- is lost, doubled or forged changes nothing. The caller holds the seat's lock.

-- What the listener is to do: boot, notify or nudge; retry, to look again shortly; or error.
CREATE TYPE action AS (
    verb text, seat text, session bigint, token text, text text, conversation text, hidden boolean
);

CREATE FUNCTION wake_limit(s seat) RETURNS obstacle LANGUAGE plpgsql AS $$
DECLARE
    worst obstacle;
    frees_at timestamptz;
BEGIN
    FOR i IN 1..cardinality(s.limit_counts) LOOP
        CONTINUE WHEN s.wakes < s.limit_counts[i];
        SELECT at + s.limit_windows[i] INTO frees_at FROM wake
        WHERE seat = s.name AND number = s.wakes + 1 - s.limit_counts[i];
        IF frees_at > greatest(clock_timestamp(), worst.until) THEN
            worst := (
                CASE WHEN i = cardinality(s.limit_counts) THEN 'last limit' ELSE 'limit' END,
                format('it is at its wake limit of %s/%s',
                       s.limit_counts[i], spell_duration(s.limit_windows[i])),
                frees_at);
        END IF;
    END LOOP;
    RETURN worst;
END $$;

-- Why the seat cannot be woken now, the session cap aside. All fields are null when it can.
CREATE FUNCTION obstacle_to(s seat, p_live boolean, p_host_down boolean) RETURNS obstacle
LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE
        WHEN s.retired THEN ('retired', 'it is retired', NULL)::obstacle
        WHEN s.paused THEN ('paused', 'it is paused', NULL)::obstacle
        WHEN p_host_down THEN ('down', 'its host is shutting down', NULL)::obstacle
        WHEN NOT s.wakeable AND NOT s.human
            THEN ('moved', format('the host %s has not declared it yet', s.host), NULL)::obstacle
        WHEN NOT p_live AND s.retry_at > clock_timestamp() THEN CASE
            WHEN is_parked(s) THEN ('parked', 'it is parked: ' || s.trouble, s.retry_at)::obstacle
            ELSE ('retry', 'it is about to be tried again: ' || s.trouble, s.retry_at)::obstacle END
        WHEN NOT s.human THEN wake_limit(s) END;
END $$;

-- Acks each new request, and returns whether new mail is still unread. A request's reminder counts
-- from now, unless no wake can reach the live session: then it is infinity until a wake or a read.
CREATE FUNCTION acknowledge(s seat, live session, p_obstacle text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    m record;
    v_now timestamptz := clock_timestamp();
    is_reachable boolean := live.id IS NULL OR live.nudgeable OR live.unheeded > 0 OR s.human;
    any_unread boolean := false;
    taken integer := 0;
BEGIN
    FOR m IN
        UPDATE agent_org_handoff
        SET seen = true,
            acked_at = CASE WHEN kind IN ('request', 'decision') THEN coalesce(acked_at, v_now) END,
            remind_at = CASE WHEN NOT is_open OR held OR reminded THEN NULL
                WHEN unread AND NOT is_reachable THEN 'infinity'
                ELSE reminder_clock(s) + coalesce(remind_after, s.remind_after) END
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM agent_org_handoff WHERE recipient = s.name AND NOT seen
            LIMIT step_size()))
        RETURNING id, sender, kind, unread, held, depth, is_open, acked_at
    LOOP
        any_unread := any_unread OR m.unread;
        taken := taken + 1;
        CONTINUE WHEN m.acked_at IS DISTINCT FROM v_now;
        INSERT INTO agent_org_handoff (sender, recipient, kind, reply_to, quiet, seen, body)
        VALUES ('wakebus', m.sender, 'ack', m.id, true, true, CASE
            WHEN m.held THEN 'Received, but held for the operator: requests are nested too deeply.'
            WHEN NOT m.is_open THEN 'Received.'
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

CREATE FUNCTION start_reminders(s seat) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE agent_org_handoff
    SET remind_at = reminder_clock(s) + coalesce(remind_after, s.remind_after)
    WHERE recipient = s.name AND is_open AND remind_at = 'infinity';
    IF FOUND THEN
        PERFORM ring('clock', s.host, s.name);
    END IF;
END $$;

-- Names the newest unread mail, or is null if there is none. A wake carries no bodies: engines
-- show it to the model as the user's own words.
CREATE FUNCTION wake_text(p_seat text, p_with_reports boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    items text[] := ARRAY(
        SELECT kind || ' ' || id || ' from ' || sender FROM agent_org_handoff
        WHERE recipient = p_seat AND unread AND NOT quiet AND (p_with_reports OR kind <> 'report')
        ORDER BY quiet DESC, id DESC LIMIT 11);
BEGIN
    RETURN CASE WHEN items <> '{}' THEN
        'wakebus: ' || p_seat || ' has mail: ' || array_to_string(items[:10], ', ')
        || CASE WHEN cardinality(items) > 10 THEN ' and more' ELSE '' END
        || '. Read it with the inbox tool or `cw inbox`, and reply to each request.' END;
END $$;

CREATE FUNCTION record_wake(s seat, p_how text, p_session bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO wake VALUES (s.name, s.wakes + 1, clock_timestamp(), p_how, p_session);
    UPDATE seat SET wakes = s.wakes + 1, news = false, queued_at = NULL WHERE name = s.name;
    IF p_how IN ('nudge', 'turn') THEN
        UPDATE session SET woken_at = clock_timestamp(), woken_by = p_how, unheeded = unheeded + 1
        WHERE id = p_session;
    END IF;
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

-- A seat has at most one wake outstanding, and later mail joins that one.
CREATE FUNCTION is_owed_nudge(s seat, live session) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT s.news AND live.nudgeable AND live.revoked IS NULL AND (live.unheeded = 0 OR live.given_up)
$$;

-- When a session that has left mail unread is nudged again. Never in the middle of a turn.
CREATE FUNCTION next_nudge_at(s seat, live session) RETURNS timestamptz LANGUAGE sql AS $$
    SELECT CASE WHEN live.nudgeable AND live.revoked IS NULL AND live.busy IS NOT TRUE
        AND NOT live.given_up THEN greatest(live.woken_at, live.active_at) + s.nudge_again END
$$;

CREATE FUNCTION nudge(s seat, live session) RETURNS action LANGUAGE plpgsql AS $$
DECLARE
    v_text text;
BEGIN
    IF is_owed_nudge(s, live) THEN
        v_text := wake_text(s.name, true);
    ELSIF next_nudge_at(s, live) <= clock_timestamp() THEN
        v_text := wake_text(s.name, false);
        IF v_text IS NOT NULL AND live.unheeded >= 3 THEN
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
    reason text := (obstacle_to(s, live.id IS NOT NULL, h.down)).reason;
    crowded boolean := reason IS NULL AND live.id IS NULL AND NOT (p_has_room OR s.human OR s.hidden);
    had_news boolean := s.news;
    v_text text;
    act action;
BEGIN
    s.news := acknowledge(
        s, live, CASE WHEN crowded THEN 'its host is at its session cap' ELSE reason END) OR s.news;

    IF reason IS NULL AND live.id IS NULL AND s.wakeable AND (s.news OR NOT s.human) THEN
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
        UPDATE seat SET news = s.news,
            queued_at = CASE WHEN crowded THEN coalesce(queued_at, clock_timestamp()) END
        WHERE name = s.name;
    END IF;
    RETURN act;
END $$;

-- The listener's step for seats whose doorbell rang, named with spaces between. Seats that queue
-- for a place under the cap go first. Idle and blocked sessions take up no place.
CREATE FUNCTION wake_seats(p_host text, p_run bigint, p_seats text) RETURNS SETOF action
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
    -- The session need not wait for the disk. A crash can only undo the ack and the lease together,
    -- and whatever anyone does after them waits for them too.
    commit_mode := set_config('synchronous_commit', 'off', true);

    SELECT free, ARRAY(SELECT name FROM seat WHERE host = p_host AND queued_at IS NOT NULL
                       ORDER BY queued_at LIMIT greatest(free, 0))
    INTO places, queue
    FROM (SELECT h.max_sessions - count(*) AS free FROM session
          WHERE host = p_host AND running AND capped
              AND (busy IS NOT FALSE OR unheeded > 0) AND NOT is_blocked(seat)) AS cap;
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
