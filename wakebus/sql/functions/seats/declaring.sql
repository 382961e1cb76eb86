-- Applying a host's wakebus.yaml.

-- Makes the database agree with the host's file. Returns the seats that were retired.
-- What a seat leaves out is taken from p_usual.
CREATE FUNCTION declare_seats(
    p_host text, p_max_sessions integer, p_sleeps boolean, p_seats jsonb, p_usual jsonb
) RETURNS SETOF text LANGUAGE plpgsql /* caller: listener */ AS $$
DECLARE
    usual seat := jsonb_populate_record(NULL::seat, p_usual);
    wanted seat;
    known seat;
    v_name text;
BEGIN
    SET LOCAL lock_timeout = '8s';
    PERFORM pg_advisory_xact_lock(listener_locks(), 0);
    UPDATE host SET max_sessions = p_max_sessions, sleeps = p_sleeps WHERE name = p_host;

    FOR wanted IN SELECT * FROM jsonb_populate_recordset(usual, p_seats) ORDER BY name LOOP
        INSERT INTO seat (name, host) VALUES (wanted.name, p_host) ON CONFLICT DO NOTHING;
        known := lock_seat(wanted.name);
        IF known.host <> p_host AND NOT known.retired THEN
            IF NOT (known.human AND wanted.human) THEN
                PERFORM refuse('The seat %1$s lives on the host %2$s. Take it out of this '
                               'wakebus.yaml, or run: cw move %1$s %3$s',
                               known.name, known.host, p_host);
            END IF;
            -- Several hosts may list a person. The first with a notify command serves them.
            CONTINUE WHEN known.wakeable OR NOT wanted.wakeable;
        ELSIF known.human <> wanted.human THEN
            PERFORM revoke_session(known.name, 'moved');
        END IF;
        UPDATE seat SET host = p_host, human = wanted.human, wakeable = wanted.wakeable,
            nudgeable = wanted.nudgeable, engine = wanted.engine, role = wanted.role,
            fresh_when_done = wanted.fresh_when_done, remind_after = wanted.remind_after,
            nudge_again = wanted.nudge_again, limit_counts = wanted.limit_counts,
            limit_windows = wanted.limit_windows, max_depth = wanted.max_depth,
            most_messages = wanted.most_messages, most_bytes = wanted.most_bytes, retired = false,
            checkout = wanted.checkout, max_turn = wanted.max_turn,
            conversation = CASE WHEN engine IS NOT DISTINCT FROM wanted.engine AND host = p_host
                                THEN conversation END
        WHERE name = wanted.name;
        IF known.awaits_checkout_since IS NOT NULL AND known.checkout IS DISTINCT FROM wanted.checkout THEN
            PERFORM await_checkout(wanted.name, false);
        END IF;
        IF known.retry_at IS NOT NULL THEN
            PERFORM skip_backoff(wanted.name);
        END IF;
    END LOOP;

    FOR v_name IN
        SELECT name FROM seat
        WHERE host = p_host AND NOT retired AND NOT hidden AND (human OR wakeable)
        EXCEPT SELECT jsonb_array_elements(p_seats) ->> 'name'
    LOOP
        IF v_name = 'operator' THEN
            UPDATE seat SET host = NULL, wakeable = false WHERE name = v_name;
        ELSE
            UPDATE seat SET retired = true WHERE name = v_name;
            PERFORM leave_queue(ARRAY[v_name]), revoke_session(v_name, 'retired');
            RETURN NEXT v_name;
        END IF;
    END LOOP;
    PERFORM declare_watches(p_host, p_seats);
END $$;

-- Gives a seat a new name, with all that it has. Returns false if there is no seat of the old name
-- here, as on each `cw up` after the first. A running session is ended, and its work goes on.
CREATE FUNCTION rename_seat(p_host text, p_old text, p_new text) RETURNS boolean
LANGUAGE plpgsql /* caller: listener, full scans */ AS $$
DECLARE
    place record;
BEGIN
    SET LOCAL lock_timeout = '8s';
    PERFORM pg_advisory_xact_lock(listener_locks(), 0);
    PERFORM FROM seat WHERE name = p_old AND host = p_host FOR UPDATE;
    IF NOT FOUND THEN
        RETURN false;
    ELSIF EXISTS (SELECT FROM seat WHERE name = p_new) THEN
        PERFORM refuse('seats.%1$s.renamed_from: the bus already has, or once had, a seat named %1$s '
                       'beside %2$s. Choose a name that is new, or take renamed_from out.', p_new, p_old);
    END IF;
    -- This transaction goes on to declare the host's seats, and seats are locked before the ledger.
    PERFORM FROM seat WHERE host = p_host ORDER BY name FOR NO KEY UPDATE;
    PERFORM lock_ledger(), revoke_session(p_old, 'moved');
    -- Waits for open transactions that have sent mail to the old name.
    LOCK agent_org_handoff IN SHARE ROW EXCLUSIVE MODE;
    UPDATE seat SET name = p_new WHERE name = p_old;
    -- Every column of these names holds a seat's name.
    FOR place IN
        SELECT attrelid::regclass AS relation, attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE relnamespace = 'wakebus'::regnamespace AND relkind = 'r'
            AND attname IN ('seat', 'sender', 'recipient', 'author', 'decided_by', 'added_by')
    LOOP
        EXECUTE format('UPDATE %s SET %2$I = $1 WHERE %2$I = $2', place.relation, place.attname)
        USING p_new, p_old;
    END LOOP;
    -- wakebus/sessions/checkout_renaming.py moves these.
    UPDATE answer_commit SET branch = 'wakebus/' || p_new
    WHERE seat = p_new AND branch = 'wakebus/' || p_old;
    UPDATE session SET log = regexp_replace(log, '[^/]+(/[^/]+)$', p_new || '\1')
    WHERE seat = p_new AND host = p_host;
    RETURN true;
END $$;
