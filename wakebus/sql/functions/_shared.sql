-- Types and small rules that every other file uses. Files load in name order.
--
-- A marker in a function's header says who may call it. wakebus/db/schema.py turns each into the
-- function's privileges, search path and planner settings.
--   caller: anyone       any client. Its first argument is a credential, which it must identify
--   caller: listener     a host's listener, and the `cw` commands that stand in for it
--   caller: supervisor   the supervisor
--   caller: owner        other commands that need the database owner's role
--   caller: trigger      Postgres
-- With ", full scans" added, it may read whole tables. A function with no marker is private: it
-- runs only inside the others.
--
-- Locks: whoever changes a seat, its session or mail addressed to it first locks the seat's row.
-- Senders only insert, and lock nothing, so an open transaction of theirs delays nobody.
--
-- Plans are kept, and may be made while a table is empty. min() and max() would then go on reading
-- every row, so a first or last value is found with ORDER BY and LIMIT 1.

CREATE TYPE identity AS (seat text, human boolean, session bigint, owner boolean);

CREATE TYPE mail AS (
    id bigint, kind text, sender text, recipient text, body text, reply_to bigint,
    sent_at timestamptz, age double precision, from_human boolean, again boolean, state text
);

CREATE TYPE receipt AS (id bigint, kind text, recipient text, repeated boolean, note text);

CREATE TYPE obstacle AS (cause text, reason text, until timestamptz);

-- Whether a turn may go on. With a halt and a prompt, it is interrupted and goes on from the prompt.
CREATE TYPE ruling AS (halt text, prompt text, is_budgeted boolean);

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
-- 'mail' for a seat, a seat's 'clock' alone, a seat to 'stop',
-- a host's 'sessions' or 'schedules', or a key of the 'board'.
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

-- How much mail one step takes on for one seat. The rest waits, so that other seats get a turn.
CREATE FUNCTION step_size() RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 500';

-- In seconds only: an interval that counts days would change length with daylight saving.
CREATE FUNCTION time_between(p_from timestamptz, p_to timestamptz) RETURNS interval
LANGUAGE sql IMMUTABLE AS $$
    SELECT make_interval(secs => extract(epoch FROM p_to - p_from))
$$;

CREATE FUNCTION time_since(p_then timestamptz) RETURNS interval LANGUAGE sql AS $$
    SELECT time_between(p_then, clock_timestamp())
$$;

-- For notices that SQL writes. A test holds it to spell_duration in wakebus/base/durations.py.
CREATE FUNCTION spell_duration(p_span interval) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce((
        SELECT floor(ms / size + 0.5) || unit
        FROM (VALUES ('d', 86400000), ('h', 3600000), ('m', 60000), ('s', 1000)) AS units (unit, size),
            LATERAL (SELECT ms % size = 0 AND ms / size BETWEEN 1 AND 199) AS fit (is_exact)
        WHERE ms >= 2 * size OR is_exact AND unit <> 'd' ORDER BY is_exact DESC, size DESC LIMIT 1),
        ms || 'ms')
    FROM (SELECT round(extract(epoch FROM p_span) * 1000) AS ms) AS span
$$;

CREATE FUNCTION spell_moment(p_at timestamptz) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT to_char(p_at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"')
$$;
