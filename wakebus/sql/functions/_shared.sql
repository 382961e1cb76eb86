-- Types and small rules that every other file uses. Files load in name order.
--
-- A function with SET search_path is an entry point. With SECURITY DEFINER as well, sessions may
-- call it, and it must begin by identifying its caller. The rest run only inside those.
--
-- Locks: whoever changes a seat, its session or mail addressed to it first locks the seat's row.
-- Senders only insert, and lock nothing, so an open transaction of theirs delays nobody.

CREATE TYPE identity AS (seat text, human boolean, session bigint, owner boolean);

CREATE TYPE mail AS (
    id bigint, kind text, sender text, recipient text, body text, reply_to bigint,
    sent_at timestamptz, age double precision, from_human boolean, again boolean, state text
);

CREATE TYPE receipt AS (id bigint, kind text, recipient text, repeated boolean, note text);

CREATE TYPE obstacle AS (cause text, reason text, until timestamptz);

CREATE FUNCTION refuse(VARIADIC message text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE USING ERRCODE = 'WB001', MESSAGE = format(message[1], VARIADIC message[2:]);
END $$;

-- Has its own code, so that the client can add the nearest names.
CREATE FUNCTION refuse_unknown_seat(p_name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE USING ERRCODE = 'WB002', DETAIL = left(coalesce(p_name, ''), 80),
        MESSAGE = format('There is no seat named %s.', to_json(left(coalesce(p_name, ''), 80)));
END $$;

CREATE FUNCTION check_body(p_body text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF octet_length(p_body) > 1048576 THEN
        PERFORM refuse('The body is over the limit of 1 MiB. Save it in a file and send the path.');
    -- Trimming is slow on a large body, so its first character decides when it can.
    ELSIF p_body IS NULL OR ascii(p_body) <= 32 AND ltrim(p_body, E' \t\r\n') = '' THEN
        PERFORM refuse('The body is empty.');
    END IF;
END $$;

-- The doorbell. It is public and untrusted, so it only says where to look:
-- 'mail' for a seat, a seat's 'clock' alone, a host's 'sessions', or a key of the 'board'.
CREATE FUNCTION ring(p_what text, p_host text, p_seat text) RETURNS void LANGUAGE sql AS $$
    SELECT pg_notify('agent_org_bus', p_what || ' ' || coalesce(p_host, '*') || ' ' || p_seat)
$$;

CREATE FUNCTION ring_clock(p_seat text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM ring('clock', host, name) FROM seat WHERE name = p_seat;
END $$;

CREATE FUNCTION lock_seat(p_name text) RETURNS seat LANGUAGE plpgsql AS $$
DECLARE
    s seat;
BEGIN
    SELECT * INTO s FROM seat WHERE name = p_name FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        PERFORM refuse_unknown_seat(p_name);
    END IF;
    RETURN s;
END $$;

CREATE FUNCTION live_session(p_seat text) RETURNS session LANGUAGE plpgsql AS $$
DECLARE
    live session;
BEGIN
    SELECT * INTO live FROM session WHERE seat = p_seat AND ended_at IS NULL;
    RETURN live;
END $$;

-- Listeners and waiters hold an advisory lock, which Postgres frees the moment that they die.
CREATE FUNCTION listener_locks() RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 1464000001';
CREATE FUNCTION waiter_locks() RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 1464000002';

CREATE FUNCTION is_held(p_class integer, p_id integer) RETURNS boolean LANGUAGE sql AS $$
    SELECT CASE WHEN pg_try_advisory_lock(p_class, p_id)
        THEN NOT pg_advisory_unlock(p_class, p_id) ELSE true END
$$;

CREATE FUNCTION has_waking_mail(p_seat text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM agent_org_handoff
        WHERE recipient = p_seat AND unread AND NOT quiet AND kind <> 'report');
END $$;

-- How much mail one step takes on for one seat. The rest waits, so that other seats get a turn.
CREATE FUNCTION step_size() RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 500';

CREATE FUNCTION is_parked(s seat) RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT s.tries >= 3';

-- Whether something is due to wake the seat again. Unread mail is left to has_waking_mail.
CREATE FUNCTION is_waiting(p_seat text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM agent_org_handoff WHERE sender = p_seat AND is_open)
        OR EXISTS (SELECT FROM agent_org_handoff WHERE recipient = p_seat AND wake_at IS NOT NULL)
        OR EXISTS (SELECT FROM board_watch w JOIN board_promise p USING (key)
                   WHERE w.seat = p_seat AND p.seat <> p_seat);
END $$;

CREATE FUNCTION reminder_clock(s seat) RETURNS timestamptz LANGUAGE sql AS $$
    SELECT coalesce(s.clock_stopped_at, clock_timestamp()) - s.clock_lag
$$;

-- In seconds only: a lag counted in days would move with daylight saving.
CREATE FUNCTION time_since(p_then timestamptz) RETURNS interval LANGUAGE sql AS $$
    SELECT make_interval(secs => extract(epoch FROM clock_timestamp() - p_then))
$$;

CREATE FUNCTION spell_duration(p_span interval) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN ms >= 3600000 AND ms % 3600000 = 0 THEN ms / 3600000 || 'h'
                WHEN ms >= 60000 AND ms % 60000 = 0 THEN ms / 60000 || 'm'
                WHEN ms >= 1000 THEN round(ms / 1000.0) || 's'
                ELSE ms || 'ms' END
    FROM (SELECT (extract(epoch FROM p_span) * 1000)::bigint AS ms) AS span
$$;
