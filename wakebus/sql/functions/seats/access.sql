-- Who is calling. A credential is one of:
--   cws_ID_SECRET   a session's token
--   cwt_ID_SECRET   a seat token, for scripts
--   session:ID      the database's owner, from a process below that session
--   as:NAME         the database's owner, as a human seat; NULL stands for as:operator

CREATE FUNCTION token_hash(p_secret text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT sha256(convert_to(p_secret, 'UTF8'))
$$;

CREATE FUNCTION new_secret() RETURNS text LANGUAGE sql AS $$
    SELECT replace(gen_random_uuid()::text, '-', '')
$$;

CREATE FUNCTION refuse_stale_token() RETURNS void LANGUAGE sql AS $$
    SELECT refuse('This token no longer holds: its session was stopped or replaced, '
                  'or it was revoked. Stop working.')
$$;

CREATE FUNCTION identify(p_credential text) RETURNS identity LANGUAGE plpgsql AS $$
DECLARE
    who identity;
    credential text := coalesce(p_credential, 'as:operator');
    v_id bigint;
    v_hash bytea;
BEGIN
    IF left(credential, 4) IN ('cws_', 'cwt_') THEN
        v_id := substring(split_part(credential, '_', 2) FROM '^[0-9]{1,18}$');
        v_hash := token_hash(split_part(credential, '_', 3));
    ELSIF NOT pg_has_role(session_user, current_user, 'MEMBER') THEN
        PERFORM refuse('This database role can act only with a token. Set CW_TOKEN.');
    ELSIF starts_with(credential, 'as:') THEN
        SELECT name, human, NULL, true INTO who FROM seat
        WHERE name = substr(credential, 4) AND NOT retired;
        IF NOT FOUND THEN
            PERFORM refuse_unknown_seat(substr(credential, 4));
        ELSIF NOT who.human THEN
            PERFORM refuse('%1$s is not a human seat. To act as it, run: cw connect %1$s', who.seat);
        END IF;
        RETURN who;
    ELSE
        v_id := substring(credential FROM '^session:([0-9]{1,18})$');
    END IF;

    IF starts_with(credential, 'cwt_') THEN
        SELECT s.name, s.human, NULL, false INTO who
        FROM seat_token t JOIN seat s ON s.name = t.seat
        WHERE t.id = v_id AND t.token_hash = v_hash AND t.revoked_at IS NULL AND NOT s.retired;
    ELSE
        SELECT seat, origin = 'notify', id, false INTO who FROM session
        WHERE id = v_id AND (v_hash IS NULL OR token_hash = v_hash)
            AND ended_at IS NULL AND revoked IS NULL;
    END IF;
    IF NOT FOUND THEN
        PERFORM refuse_stale_token();
    END IF;
    RETURN who;
END $$;

-- Identifies the caller and locks its seat. The lease is checked again under that lock.
CREATE FUNCTION identify_and_lock(p_credential text) RETURNS identity LANGUAGE plpgsql AS $$
DECLARE
    who identity := identify(p_credential);
BEGIN
    PERFORM FROM seat WHERE name = who.seat FOR NO KEY UPDATE;
    IF who.session IS NOT NULL THEN
        UPDATE session SET active_at = clock_timestamp()
        WHERE id = who.session AND ended_at IS NULL AND revoked IS NULL;
        IF NOT FOUND THEN
            PERFORM refuse_stale_token();
        END IF;
    END IF;
    RETURN who;
END $$;

CREATE FUNCTION identify_operator(p_credential text) RETURNS identity LANGUAGE plpgsql AS $$
DECLARE
    who identity := identify(p_credential);
BEGIN
    IF NOT who.owner THEN
        PERFORM refuse('Only an operator can do this, and you are acting as the seat %s.', who.seat);
    END IF;
    RETURN who;
END $$;

-- The operator, or anyone who acts as a human seat.
CREATE FUNCTION identify_person(p_credential text) RETURNS identity LANGUAGE plpgsql AS $$
DECLARE
    who identity := identify(p_credential);
BEGIN
    IF NOT who.human THEN
        PERFORM refuse('Only a person can do this, and you are acting as the seat %s.', who.seat);
    END IF;
    RETURN who;
END $$;

CREATE FUNCTION note_activity(who identity) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF who.session IS NOT NULL THEN
        UPDATE session SET active_at = clock_timestamp()
        WHERE id = who.session AND active_at < clock_timestamp() - interval '1 second';
    END IF;
END $$;

-- A client's first call. The owner also gets the sessions' processes, to see if it runs below one.
CREATE FUNCTION hello(
    p_credential text,
    OUT seat text, OUT human boolean, OUT session bigint, OUT owner boolean,
    OUT version integer, OUT backend integer, OUT processes json
) LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
BEGIN
    PERFORM note_activity(who);
    SELECT who.seat, who.human, who.session, who.owner, b.version, pg_backend_pid()
    INTO seat, human, session, owner, version, backend FROM bus b;
    IF who.owner THEN
        SELECT json_agg(json_build_array(s.id, s.pid, s.birth)) INTO processes
        FROM session s WHERE s.running AND s.pid IS NOT NULL;
    END IF;
END $$;

CREATE FUNCTION create_token(p_credential text, p_seat text) RETURNS text
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    secret text := new_secret();
    v_id bigint;
BEGIN
    PERFORM identify_operator(p_credential), lock_seat(p_seat);
    INSERT INTO seat_token (seat, token_hash) VALUES (p_seat, token_hash(secret))
    RETURNING id INTO v_id;
    RETURN format('cwt_%s_%s', v_id, secret);
END $$;

CREATE FUNCTION list_tokens(p_credential text)
RETURNS TABLE (id bigint, seat text, created_at timestamptz)
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify_operator(p_credential);
    RETURN QUERY SELECT t.id, t.seat, t.created_at FROM seat_token t
        WHERE t.revoked_at IS NULL ORDER BY t.id;
END $$;

CREATE FUNCTION revoke_token(p_credential text, p_id bigint) RETURNS void
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify_operator(p_credential);
    UPDATE seat_token SET revoked_at = coalesce(revoked_at, now()) WHERE id = p_id;
    IF NOT FOUND THEN
        PERFORM refuse('There is no token %s. See: cw token list', p_id::text);
    END IF;
END $$;
