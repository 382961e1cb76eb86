-- The central rule: a seat has at most one wake outstanding, and later mail joins that one.
-- Only this file changes the columns below. The caller holds the seat's lock.
--
--   seat.news          mail has come that no wake has named
--   seat.wakes         how often it has been woken, which numbers the rows of `wake`
--   seat.queued_at     it waits for a place under the session cap
--   seat.awaits_checkout_since
--                      it waits for its turn in a checkout that it shares
--   seat.tries, retry_at, trouble, at_usage_limit
--                      its last sessions got nothing done, and it is not booted until retry_at
--   session.unheeded   wakes since the session last read mail. Above 0, a wake is outstanding
--   session.given_up   it ignored its wakes, and they are no longer repeated
--   session.busy       it is in a turn. Null if its program does not say

CREATE FUNCTION has_wake_outstanding(live session) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT live.unheeded > 0
$$;

CREATE FUNCTION has_ignored_its_wakes(live session) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT live.unheeded >= 3
$$;

CREATE FUNCTION has_nudge_outstanding(live session) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT has_wake_outstanding(live) AND live.woken_by = 'nudge'
$$;

-- Between turns, with no wake on its way.
CREATE FUNCTION is_idle(live session) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT live.busy IS FALSE AND NOT has_wake_outstanding(live)
$$;

CREATE FUNCTION is_parked(s seat) RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT s.tries >= 3';

-- An agent is booted while it has waking mail. A person is notified of each piece only once.
CREATE FUNCTION may_boot_for_mail(s seat) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT s.wakeable AND (s.news OR NOT s.human)
$$;

CREATE FUNCTION is_owed_nudge(s seat, live session) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT s.news AND live.nudgeable AND live.revoked IS NULL
        AND (NOT has_wake_outstanding(live) OR live.given_up)
$$;

-- Whether a session at the end of a turn may be sent into another for its unread mail.
CREATE FUNCTION may_force_turn(s seat, live session) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT NOT has_wake_outstanding(live) OR CASE live.woken_by
        WHEN 'nudge' THEN false  -- the engine has that turn queued
        WHEN 'turn' THEN s.news AND NOT has_ignored_its_wakes(live)
        ELSE true END
$$;

-- When a session that has left mail unread is nudged again. Never in the middle of a turn.
CREATE FUNCTION next_nudge_at(s seat, live session) RETURNS timestamptz LANGUAGE sql AS $$
    SELECT CASE WHEN live.nudgeable AND live.revoked IS NULL AND live.busy IS NOT TRUE
        AND NOT live.given_up THEN greatest(live.woken_at, live.active_at) + s.nudge_again END
$$;

-- A boot is the new session's first wake.
CREATE FUNCTION take_lease(s seat, p_origin text, p_nudgeable boolean, OUT session bigint, OUT token text)
LANGUAGE plpgsql AS $$
DECLARE
    secret text := new_secret();
BEGIN
    INSERT INTO session (
        seat, host, origin, token_hash, capped, nudgeable, woken_at, woken_by, unheeded)
    VALUES (
        s.name, s.host, p_origin, token_hash(secret), p_origin = 'boot' AND NOT s.hidden,
        p_nudgeable, clock_timestamp(), p_origin, (p_origin = 'boot')::integer)
    RETURNING id INTO STRICT session;
    token := 'cws_' || session || '_' || secret;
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

-- For a seat that was looked at and not woken.
CREATE FUNCTION defer_wake(p_seat text, p_news boolean, p_needs_place boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE seat SET news = p_news,
        queued_at = CASE WHEN p_needs_place THEN coalesce(queued_at, clock_timestamp()) END
    WHERE name = p_seat AND (news <> p_news OR p_needs_place <> (queued_at IS NOT NULL));
END $$;

CREATE FUNCTION set_news(p_seat text, p_news boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE seat SET news = p_news WHERE name = p_seat AND news <> p_news;
END $$;

CREATE FUNCTION leave_queue(p_seats text[]) RETURNS void LANGUAGE sql AS $$
    UPDATE seat SET queued_at = NULL WHERE name = ANY (p_seats)
$$;

CREATE FUNCTION await_checkout(p_seat text, p_waits boolean) RETURNS void LANGUAGE sql AS $$
    UPDATE seat SET awaits_checkout_since = CASE WHEN p_waits THEN clock_timestamp() END
    WHERE name = p_seat AND p_waits <> (awaits_checkout_since IS NOT NULL)
$$;

-- The seat has read mail. p_heeded says that some of it was not quiet, which answers the wake.
CREATE FUNCTION record_read(who identity, p_waking bigint[], p_heeded boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE session
    SET last_read = (p_waking || last_read)[:greatest(200, cardinality(p_waking))],
        busy = CASE WHEN busy IS NOT NULL THEN true END,
        unheeded = CASE WHEN p_heeded THEN 0 ELSE unheeded END, given_up = false
    WHERE id = who.session;
    UPDATE seat SET news = false WHERE name = who.seat AND news AND NOT EXISTS (
        SELECT FROM agent_org_handoff WHERE recipient = who.seat AND unread AND NOT quiet);
END $$;

-- The mail that the outstanding wake was for has been taken away, or its turn was cut short.
CREATE FUNCTION forget_wake(p_seat text) RETURNS void LANGUAGE sql AS $$
    UPDATE session SET unheeded = 0 WHERE seat = p_seat AND ended_at IS NULL
$$;

-- A nudge that was committed may not have been delivered, if the listener was cut off just then.
CREATE FUNCTION repeat_nudge(p_session bigint) RETURNS void
LANGUAGE plpgsql /* caller: listener */ AS $$
DECLARE
    s seat := lock_seat((SELECT seat FROM session WHERE id = p_session));
BEGIN
    UPDATE session live SET unheeded = 0 WHERE id = p_session AND has_nudge_outstanding(live);
    PERFORM set_news(s.name, true) WHERE FOUND;
END $$;

CREATE FUNCTION stop_repeating_wakes(p_session bigint) RETURNS void LANGUAGE sql AS $$
    UPDATE session SET given_up = true WHERE id = p_session
$$;

CREATE FUNCTION set_busy(p_session bigint, p_busy boolean) RETURNS void LANGUAGE sql AS $$
    UPDATE session SET busy = p_busy WHERE id = p_session
$$;

-- Returns the seat as it now is.
CREATE FUNCTION back_off(p_seat text, p_trouble text) RETURNS seat LANGUAGE sql AS $$
    UPDATE seat SET tries = tries + 1, trouble = p_trouble, news = true, at_usage_limit = false,
        retry_at = clock_timestamp() + CASE tries WHEN 0 THEN '1 second' WHEN 1 THEN '2 seconds'
            ELSE least(interval '5 seconds' * 2 ^ least(tries - 2, 10), '30 minutes') END
    WHERE name = p_seat RETURNING *
$$;

CREATE FUNCTION wait_for_vendor(p_seat text, p_trouble text, p_until timestamptz) RETURNS void
LANGUAGE sql AS $$
    UPDATE seat SET tries = 0, trouble = p_trouble, news = true, at_usage_limit = true,
        retry_at = p_until
    WHERE name = p_seat
$$;

-- Lets the seat be tried at once. It stays parked if that try fails too.
CREATE FUNCTION skip_backoff(p_seat text) RETURNS void LANGUAGE sql AS $$
    UPDATE seat SET retry_at = NULL WHERE name = p_seat AND retry_at IS NOT NULL
$$;

CREATE FUNCTION clear_trouble(p_seats text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE seat SET tries = 0, retry_at = NULL, trouble = NULL, at_usage_limit = false
    WHERE name = ANY (p_seats) AND (tries > 0 OR trouble IS NOT NULL);
END $$;
