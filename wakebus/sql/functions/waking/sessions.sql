-- A session from lease to end. Whoever ends it, listener or `cw`, the same rules apply.

CREATE FUNCTION record_process(p_session bigint, p_pid integer, p_birth text, p_log text)
RETURNS void LANGUAGE plpgsql /* caller: listener */ AS $$
BEGIN
    UPDATE session SET pid = p_pid, birth = p_birth, log = p_log WHERE id = p_session;
END $$;

-- Gives the seat to a process that a person started.
CREATE FUNCTION connect_seat(
    p_credential text, p_seat text, p_host text, p_pid integer, p_birth text, p_nudgeable boolean,
    OUT session bigint, OUT token text, OUT conversation text
) LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_operator(p_credential);
    s seat := lock_seat(p_seat);
    live session := live_session(p_seat);
BEGIN
    IF s.human THEN
        PERFORM refuse('%1$s is a human seat. Act as it with: cw --as %1$s ...', p_seat);
    ELSIF s.retired THEN
        PERFORM refuse('The seat %s is retired: it was taken out of wakebus.yaml.', p_seat);
    ELSIF s.paused THEN
        PERFORM refuse('%1$s is paused. Run: cw resume %1$s', p_seat);
    ELSIF s.host <> p_host THEN
        PERFORM refuse('%s lives on the host %s. Connect to it there.', p_seat, s.host);
    ELSIF live.id IS NOT NULL THEN
        PERFORM refuse('%1$s already has a session (pid %2$s). Wait for it, or run: '
                       'cw stop %1$s && cw resume %1$s', p_seat, live.pid::text);
    END IF;
    SELECT * INTO session, token FROM take_lease(s, 'connect', p_nudgeable OR s.nudgeable);
    PERFORM record_process(session, p_pid, p_birth, NULL);
    PERFORM set_news(p_seat, has_waking_mail(p_seat)), clear_trouble(ARRAY[p_seat]);
    PERFORM ring('sessions', s.host, p_seat);
    conversation := s.conversation;
END $$;

-- Takes the token away and asks the host's listener to end the processes. The cause is one of
-- stopped, retired, moved, down, budget or unheeding, and decides what becomes of its requests.
CREATE FUNCTION revoke_session(p_seat text, p_cause text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_host text;
BEGIN
    UPDATE session SET revoked = coalesce(revoked, p_cause)
    WHERE seat = p_seat AND ended_at IS NULL RETURNING host INTO v_host;
    IF FOUND THEN
        PERFORM ring('sessions', v_host, p_seat);
    END IF;
END $$;

CREATE FUNCTION give_up_on(s seat, live session) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    notice text := format('%s is connected by a person, and does not react to its mail.', s.name);
BEGIN
    PERFORM stop_repeating_wakes(live.id);
    IF live.busy IS NULL AND EXISTS (
        SELECT FROM agent_org_handoff
        WHERE recipient = s.name AND is_open AND read_at >= live.started_at)
    THEN
        RETURN;  -- it cannot say that it is in a turn, but it has a request in hand
    ELSIF live.origin = 'boot' THEN
        PERFORM revoke_session(s.name, 'unheeding');
    ELSE
        PERFORM tell_askers(s.name, notice), tell_operator(notice);
    END IF;
END $$;

CREATE FUNCTION where_is_log(p_seat text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce((
        SELECT where_is_log(s) FROM session s WHERE seat = p_seat ORDER BY id DESC LIMIT 1), '')
$$;

-- What the recipient last said while it had the request, as the end of a failure notice. A model
-- may write its findings as text and never call `reply`. It may then say little to the reminder.
CREATE FUNCTION last_words_about(m agent_org_handoff) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(E'\nIts last words were:\n' || string_agg(last_words, E'\n\n' ORDER BY id), '')
    FROM (SELECT DISTINCT ON (last_words) id, last_words FROM (
        SELECT id, last_words, last_read FROM session WHERE seat = m.recipient
        ORDER BY id DESC LIMIT 20) AS recent
        WHERE last_words IS NOT NULL AND EXISTS (
            SELECT FROM agent_org_handoff r
            WHERE r.id = ANY (recent.last_read) AND m.id = ANY (requests_behind(r)))
    ) AS said
$$;

CREATE FUNCTION try_again_later(s seat, p_trouble text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    was_parked boolean := is_parked(s);
BEGIN
    s := back_off(s.name, p_trouble);
    IF NOT is_parked(s) THEN
        RETURN;
    END IF;
    IF NOT s.human THEN
        PERFORM break_promises(s.name, format('It is parked: %s.', p_trouble), true);
    END IF;
    IF NOT was_parked THEN
        PERFORM tell_askers(s.name, format(
            '%s is parked after %s tries: %s. Your request stays open and is tried again. %s',
            s.name, s.tries, p_trouble, where_is_log(s.name)));
    END IF;
END $$;

CREATE FUNCTION sit_out_usage_limit(ended session) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    trouble text := format('its model is at a usage limit until %s (%s)',
                           spell_moment(ended.limited_until), ended.failure);
BEGIN
    PERFORM wait_for_vendor(ended.seat, trouble, ended.limited_until);
    PERFORM tell_askers(ended.seat, format(
        '%s cannot work, because %s. Your request stays open, and goes on then.', ended.seat, trouble));
END $$;

-- The session was killed, stopped or retired, or exited with an error, while at work.
CREATE FUNCTION fail_work_of(ended session, p_how text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- One that read nothing was not working on them.
    failed bigint[] := ARRAY(
        SELECT id FROM agent_org_handoff m
        WHERE recipient = ended.seat AND is_taken_up(m) AND ended.last_read IS NOT NULL);
BEGIN
    PERFORM fail_request(m, format('%s %s. %s', ended.seat, p_how, where_is_log(ended.seat)))
    FROM agent_org_handoff m WHERE id = ANY (failed);
    PERFORM break_promises(ended.seat, format('It %s.', p_how));
    IF ended.revoked IS NULL THEN
        PERFORM retry_after_crash(ended, failed, p_how);
    END IF;
END $$;

-- For a seat with no live session. The caller holds its lock.
CREATE FUNCTION drop_conversation_if_done(s seat) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Waits are read before mail, so that an answer that lands in between is seen as mail.
    IF s.fresh_when_done AND s.conversation IS NOT NULL AND NOT s.paused AND NOT is_waiting(s.name) THEN
        UPDATE seat SET conversation = NULL WHERE name = s.name AND NOT has_waking_mail(s.name)
            AND NOT EXISTS (SELECT FROM agent_org_handoff WHERE recipient = s.name AND is_open);
    END IF;
END $$;

-- p_status is negative for a signal. It is null for a session that was interrupted from outside,
-- as by a reboot, or that never had a process.
CREATE FUNCTION end_session(p_session bigint, p_status integer, p_failure text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql /* caller: listener */ AS $$
DECLARE
    s seat;
    ended session;
    how text := CASE WHEN p_status < 0 THEN 'was killed by signal ' || -p_status
                     ELSE 'exited with status ' || p_status END;
    trouble text;
BEGIN
    SELECT * INTO s FROM seat
    WHERE name = (SELECT seat FROM session WHERE id = p_session) FOR NO KEY UPDATE;
    UPDATE session SET running = false, ended_at = clock_timestamp(), exit_status = p_status,
        failure = coalesce(p_failure, failure)
    WHERE id = p_session AND ended_at IS NULL RETURNING * INTO ended;
    IF NOT FOUND THEN
        UPDATE session SET running = false WHERE id = p_session AND running RETURNING * INTO ended;
        PERFORM ring('mail', ended.host, ended.seat) WHERE FOUND;  -- its place under the cap is free
        RETURN;
    END IF;

    trouble := CASE
        WHEN ended.revoked = 'unheeding' THEN 'it ignored its nudges'
        WHEN ended.revoked IS NOT NULL OR ended.halted THEN NULL
        WHEN ended.failure IS NOT NULL THEN ended.failure
        WHEN ended.origin = 'notify' THEN CASE WHEN p_status <> 0 THEN 'its notify command ' || how END
        WHEN p_status = 75 THEN 'it exited with status 75, to be tried again'
        WHEN ended.origin = 'boot' AND ended.last_read IS NULL AND has_wake_outstanding(ended)
            AND has_waking_mail(s.name) THEN 'it ' || how || ' without reading its mail' END;

    IF trouble IS NOT NULL THEN
        PERFORM hand_back(ended) WHERE NOT s.human;
        IF ended.limited_until > clock_timestamp() THEN
            PERFORM sit_out_usage_limit(ended);
        ELSE
            PERFORM try_again_later(s, trouble);
        END IF;
    ELSIF ended.revoked IN ('down', 'moved', 'budget') OR p_status IS NULL
        OR ended.halted AND ended.revoked IS NULL
    THEN
        PERFORM hand_back(ended) WHERE NOT s.human;
        PERFORM set_news(s.name, true);
    ELSE
        IF s.tries > 0 OR s.at_usage_limit THEN
            PERFORM clear_trouble(ARRAY[s.name]);
        END IF;
        IF (p_status <> 0 OR ended.revoked IS NOT NULL) AND NOT s.human THEN
            PERFORM fail_work_of(ended, CASE ended.revoked
                WHEN 'stopped' THEN 'was stopped by an operator'
                WHEN 'retired' THEN 'was retired' ELSE how END);
        END IF;
    END IF;
    IF s.checkout IS NOT NULL AND s.host <> ended.host THEN  -- it has moved away
        PERFORM ring('mail', host, name) FROM seat
        WHERE (host, checkout) = (ended.host, s.checkout) AND awaits_checkout_since IS NOT NULL;
    END IF;
    PERFORM drop_conversation_if_done(s);  -- now, since new mail may come before the next look
    -- What a clean exit leaves unanswered or unwritten is for follow_up_on_sleeper.
    PERFORM ring('mail', s.host, s.name);
END $$;
