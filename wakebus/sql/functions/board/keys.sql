-- The board's keys: writing, reading and watching.
--
-- Lock a seat or session before a key. A writer only inserts mail, so it locks no watcher.
-- A wait for a key ends before the client would take the database for frozen, which is after 20 s.

CREATE TYPE board_entry AS (
    key text, version bigint, value text, author text, written_at timestamptz, age double precision,
    error text, promised_by text[]
);

CREATE TYPE board_receipt AS (key text, version bigint, watchers integer);

-- A key is also a path in the mirror, so no part of it can be `..` or a hidden file.
CREATE FUNCTION check_key(p_key text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF p_key IS NULL OR length(p_key) > 200 AND left(p_key, 216) !~ '^.{1,200}\.(error|conflict)$'
        OR p_key COLLATE "C" !~ '^\w[\w.-]*(/\w[\w.-]*)*$'
    THEN
        PERFORM refuse('%s cannot be a key. Use up to 200 letters, digits, dots, dashes and '
                       'underscores, with / between parts. No part starts with a dot or dash.',
                       to_json(left(coalesce(p_key, ''), 80))::text);
    END IF;
END $$;

-- One lock covers KEY, KEY.error and KEY.conflict, since a write of one can change the others.
CREATE FUNCTION lock_key(p_key text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO board_lock VALUES (lower(regexp_replace(p_key, '(\.(error|conflict))+$', '') COLLATE "C"))
    ON CONFLICT (name) DO UPDATE SET name = excluded.name WHERE false;
END $$;

-- Refuses a key that could not be a file beside the others, even where file names ignore case.
CREATE FUNCTION check_key_fits(p_key text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    folded text := lower(p_key COLLATE "C");
    parts text[] := string_to_array(folded, '/');
    other text;
BEGIN
    SELECT key INTO other FROM board_version
    WHERE latest AND value IS NOT NULL AND key <> p_key AND lower(key) = ANY (ARRAY(
        SELECT array_to_string(parts[:n], '/') FROM generate_subscripts(parts, 1) AS n));
    IF NOT FOUND THEN
        SELECT key INTO other FROM board_version
        WHERE latest AND value IS NOT NULL AND lower(key) > folded || '/' AND lower(key) < folded || '0'
        ORDER BY lower(key) LIMIT 1;
    END IF;
    IF FOUND THEN
        PERFORM refuse('The key %s clashes with the key %s: they could not both be files. '
                       'Choose another name.', p_key, other);
    END IF;
END $$;

-- Like check_key_fits, but first waits for any open transaction that is adding a clashing key.
--
-- Each part of the path gives twelve decimal places of a number, and the key's span is every number
-- that begins so. The span of `a` thus holds that of `a/b`, while `a/b` and `a/c` do not overlap.
-- An insert waits for the transaction that inserted an overlapping span, even one deleted since.
CREATE FUNCTION check_new_key(p_key text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    digits text := (
        SELECT string_agg(right(lpad(hashtextextended(part, 0)::text, 20, '0'), 12), '' ORDER BY n)
        FROM unnest((string_to_array(lower(p_key COLLATE "C"), '/'))[:20]) WITH ORDINALITY AS p (part, n));
    low numeric := ('0.' || digits)::numeric;
    own numrange := numrange(low, low + ('1e-' || length(digits))::numeric);
BEGIN
    INSERT INTO board_path_lock VALUES (own) ON CONFLICT DO NOTHING;
    DELETE FROM board_path_lock WHERE span && own;
    PERFORM check_key_fits(p_key);
END $$;

CREATE FUNCTION latest_version(p_key text) RETURNS board_version LANGUAGE plpgsql STABLE AS $$
DECLARE
    v board_version;
BEGIN
    SELECT * INTO v FROM board_version WHERE key = p_key AND latest;
    RETURN v;
END $$;

CREATE FUNCTION promisers(p_key text) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT DISTINCT seat FROM board_promise WHERE key = p_key ORDER BY seat);
END $$;

CREATE FUNCTION entry_of(p_key text) RETURNS board_entry LANGUAGE plpgsql STABLE AS $$
DECLARE
    v board_version := latest_version(p_key);
BEGIN
    RETURN (p_key, coalesce(v.version, 0), v.value, v.author, v.written_at,
            date_part('epoch', clock_timestamp() - v.written_at),
            (latest_version(p_key || '.error')).value, promisers(p_key));
END $$;

-- The caller holds the key's lock.
CREATE FUNCTION add_version(p_key text, p_value text, p_author text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    v_version bigint;
BEGIN
    UPDATE board_version SET latest = false WHERE key = p_key AND latest
    RETURNING version INTO v_version;
    INSERT INTO board_version (key, version, value, author)
    VALUES (p_key, coalesce(v_version, 0) + 1, p_value, p_author) RETURNING version INTO v_version;
    PERFORM ring('board', NULL, p_key);
    RETURN v_version;
END $$;

-- Writes the key, or with a null value deletes it, and mails every watcher but p_writer. It never
-- refuses, so that the end of a session can rely on it. The caller holds the key's lock.
CREATE FUNCTION write_key(p_key text, p_value text, p_author text, p_writer text, p_by_person boolean)
RETURNS board_receipt LANGUAGE plpgsql AS $$
DECLARE
    written board_receipt := (p_key, add_version(p_key, p_value, p_author), 0);
    failed_key text := CASE WHEN p_value IS NOT NULL THEN substring(p_key FROM '^(.+)\.error$') END;
    v_body text := CASE
        WHEN p_value IS NULL THEN format('The key %s was deleted by %s.', p_key, p_author)
        WHEN p_author = 'wakebus' THEN format('%s: %s', p_key, p_value)
        ELSE format('The key %s is at version %s, written by %s. Read it with the board_get tool '
                    'or `cw board get %1$s`.', p_key, written.version, p_author) END;
    led_to_it bigint[] := open_requests_above(p_writer);
BEGIN
    IF p_value IS NOT NULL THEN
        -- A seat that writes the error itself gives up its promise, and a person ends anyone's.
        DELETE FROM board_promise WHERE key = ANY (ARRAY[p_key, failed_key])
            AND (key = p_key OR seat = p_author OR p_by_person);
        IF FOUND AND p_writer IS NOT NULL THEN
            PERFORM ring_clock(p_writer);
        END IF;
        IF (latest_version(p_key || '.error')).value IS NOT NULL THEN
            PERFORM add_version(p_key || '.error', NULL, 'wakebus');
        END IF;
    END IF;

    -- These rows skip the mail trigger, which would cost more than the insert, so we ring here.
    -- A write that a watcher's own request led to is part of that request, as an answer would be.
    WITH watchers AS MATERIALIZED (
        SELECT name, host FROM seat WHERE name = ANY (ARRAY(
            SELECT seat FROM board_watch WHERE key = ANY (ARRAY[p_key, failed_key])))
            AND name IS DISTINCT FROM p_writer AND NOT retired
    ), mailed AS (
        INSERT INTO agent_org_handoff (sender, recipient, kind, body, board_key, depth, causes)
        SELECT CASE WHEN p_author = p_writer THEN p_author ELSE 'wakebus' END, name, 'board', v_body,
            p_key, CASE WHEN p_by_person THEN 0 END,
            CASE WHEN led_to_it <> '{}' THEN (
                SELECT array_agg(id) FROM agent_org_handoff
                WHERE id = ANY (led_to_it) AND (recipient = watchers.name) IS TRUE) END
        FROM watchers
    )
    SELECT count(ring('mail', host, name)) INTO written.watchers FROM watchers;
    RETURN written;
END $$;

-- A null value deletes. An expected version of 0 stands for a key that has no value.
CREATE FUNCTION board_set(
    p_credential text, p_key text, p_value text, p_if_version bigint DEFAULT NULL,
    p_alone boolean DEFAULT false
) RETURNS board_receipt LANGUAGE plpgsql /* caller: anyone */ SET lock_timeout = '15s' AS $$
DECLARE
    who identity := identify(p_credential);
    old board_version;
BEGIN
    PERFORM check_key(p_key);
    IF octet_length(p_value) > 1048576 THEN
        PERFORM refuse('The value of %s is over the limit of 1 MiB. Save it in a file and write '
                       'the path.', p_key);
    END IF;
    IF p_alone THEN
        PERFORM note_activity(who);
    END IF;
    PERFORM count_sending(who, coalesce(octet_length(p_value), 0));
    PERFORM lock_key(p_key);
    old := latest_version(p_key);
    IF p_if_version <> coalesce(old.version, 0) AND (p_if_version <> 0 OR old.value IS NOT NULL) THEN
        PERFORM refuse('The key %s is at version %s, not %s. Read it again.',
                       p_key, coalesce(old.version, 0)::text, p_if_version::text);
    ELSIF old.value IS NULL AND p_value IS NULL THEN
        PERFORM refuse('The key %s has no value to delete. See: cw board list', p_key);
    ELSIF old.value IS NULL THEN
        PERFORM check_new_key(p_key);
    END IF;
    RETURN write_key(p_key, p_value, who.seat, who.seat, who.human);
END $$;

-- Also marks read the reader's mail about the key and its error.
CREATE FUNCTION board_get(p_credential text, p_key text) RETURNS board_entry
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_and_lock(p_credential);
    entry board_entry;
    -- Found before the value is read, so that a write in between keeps its mail.
    told bigint[] := ARRAY(
        SELECT id FROM agent_org_handoff
        WHERE unread AND board_key IN (p_key, p_key || '.error')
            -- IS TRUE keeps the planner from using the inbox index, which is slow here.
            AND (recipient = who.seat) IS TRUE);
BEGIN
    PERFORM check_key(p_key);
    IF told <> '{}' THEN
        PERFORM mark_read(who, told);
    END IF;
    entry := entry_of(p_key);
    IF entry.promised_by <> '{}' THEN
        -- A watcher now waits for the key on behalf of all its requests so far: see waits_of.
        UPDATE board_watch SET looked_at = clock_timestamp() WHERE (key, seat) = (
            SELECT key, seat FROM board_watch WHERE key = p_key AND seat = who.seat
            FOR UPDATE SKIP LOCKED);
        PERFORM ring_clock(who.seat) WHERE FOUND;
    END IF;
    RETURN entry;
END $$;

-- Keys that have a value, a promise or a watcher.
CREATE FUNCTION board_list(p_credential text, p_prefix text DEFAULT '', p_limit integer DEFAULT NULL)
RETURNS TABLE (name text, version bigint, size integer, author text, age double precision,
               promised_by text[], watchers bigint)
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    past_prefix text := p_prefix || '~';
BEGIN
    PERFORM identify(p_credential);
    RETURN QUERY
        SELECT key, coalesce(v.version, 0), v.size, v.author,
            date_part('epoch', now() - v.written_at), coalesce(p.seats, '{}'), coalesce(w.seats, 0)
        FROM (
            SELECT key, b.version, octet_length(value) AS size, b.author, written_at
            FROM board_version b
            WHERE latest AND value IS NOT NULL AND key >= p_prefix AND key < past_prefix) AS v
        FULL JOIN (
            SELECT key, array_agg(DISTINCT seat) AS seats FROM board_promise
            WHERE key >= p_prefix AND key < past_prefix GROUP BY key) AS p USING (key)
        FULL JOIN (
            SELECT key, count(*) AS seats FROM board_watch
            WHERE key >= p_prefix AND key < past_prefix GROUP BY key) AS w USING (key)
        ORDER BY key LIMIT p_limit;
END $$;

CREATE FUNCTION board_history(p_credential text, p_key text, p_limit integer, p_before bigint)
RETURNS TABLE (version bigint, value text, author text, written_at timestamptz, age double precision)
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential), check_key(p_key);
    IF (p_limit BETWEEN 1 AND 100) IS NOT TRUE THEN
        PERFORM refuse('A page of history holds 1 to 100 versions.');
    END IF;
    RETURN QUERY
        SELECT v.version, v.value, v.author, v.written_at, date_part('epoch', now() - v.written_at)
        FROM board_version v
        WHERE key = p_key AND v.version < coalesce(p_before, 9223372036854775807)
        ORDER BY v.version DESC LIMIT p_limit;
END $$;

-- It takes the key's lock, so that every write is either in the result or mailed to the watcher.
CREATE FUNCTION board_add_watch(p_credential text, p_key text) RETURNS board_entry
LANGUAGE plpgsql /* caller: anyone */ SET lock_timeout = '15s' AS $$
DECLARE
    who identity := identify(p_credential);
BEGIN
    PERFORM check_key(p_key);
    PERFORM lock_key(p_key);
    INSERT INTO board_watch (key, seat, looked_at) VALUES (p_key, who.seat, clock_timestamp())
    ON CONFLICT (key, seat) DO UPDATE SET looked_at = excluded.looked_at;
    PERFORM ring_clock(who.seat);
    RETURN entry_of(p_key);
END $$;

CREATE FUNCTION board_drop_watch(p_credential text, p_key text) RETURNS boolean
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
    was_declared boolean;
BEGIN
    PERFORM check_key(p_key);
    DELETE FROM board_watch WHERE key = p_key AND seat = who.seat RETURNING declared INTO was_declared;
    IF was_declared THEN
        PERFORM refuse('%s watches %s by its `watch` in wakebus.yaml. Take it out there.',
                       who.seat, p_key);
    END IF;
    PERFORM ring_clock(who.seat);
    RETURN was_declared IS NOT NULL;
END $$;

-- p_seats is the seats of one host's file. Watches that a seat began itself are left alone.
CREATE FUNCTION declare_watches(p_host text, p_seats jsonb) RETURNS void LANGUAGE sql AS $$
    DELETE FROM board_watch w USING seat s
    WHERE s.name = w.seat AND coalesce(s.host, p_host) = p_host AND (w.declared OR s.retired)
        AND NOT EXISTS (
            SELECT FROM jsonb_to_recordset(p_seats) AS wanted (name text, watch text[])
            WHERE wanted.name = w.seat AND w.key = ANY (wanted.watch));
    INSERT INTO board_watch (key, seat, declared)
    SELECT DISTINCT key, wanted.name, true
    FROM jsonb_to_recordset(p_seats) AS wanted (name text, watch text[]), unnest(watch) AS key
    ON CONFLICT (key, seat) DO UPDATE SET declared = true;
$$;
