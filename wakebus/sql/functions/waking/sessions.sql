-- A session from lease to end. Whoever ends it, listener or `cw`, the same rules apply.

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

CREATE FUNCTION record_process(p_session bigint, p_pid integer, p_birth text, p_log text)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE session SET pid = p_pid, birth = p_birth, log = p_log WHERE id = p_session;
END $$;

-- Gives the seat to a process that a person started.
CREATE FUNCTION connect_seat(
    p_credential text, p_seat text, p_host text, p_pid integer, p_birth text, p_nudgeable boolean,
    OUT session bigint, OUT token text, OUT conversation text
) LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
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
    UPDATE seat SET news = has_waking_mail(p_seat), tries = 0, retry_at = NULL, trouble = NULL
    WHERE name = p_seat;
    PERFORM ring('sessions', s.host, p_seat);
    conversation := s.conversation;
END $$;

-- Takes the token away and asks the host's listener to end the processes. The cause is one of
-- stopped, retired, moved, down or unheeding, and decides what becomes of the session's requests.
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
    UPDATE session SET given_up = true WHERE id = live.id;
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
        SELECT 'The log is ' || log || ' on ' || host || '.' FROM session
        WHERE seat = p_seat ORDER BY id DESC LIMIT 1), '')
$$;

-- Makes unread again what the session was working on, so that the next one carries on.
CREATE FUNCTION hand_back(ended session) RETURNS void LANGUAGE sql AS $$
    UPDATE agent_org_handoff SET unread = true
    WHERE recipient = ended.seat AND is_open AND NOT unread AND read_at >= ended.turn_began_at;
    UPDATE agent_org_handoff m SET unread = true, quiet = false
    WHERE id = ANY (ended.last_read) AND read_at >= ended.turn_began_at
        AND kind NOT IN ('request', 'decision')
        AND (kind NOT IN ('reminder', 'timer')
             OR (SELECT is_open FROM agent_org_handoff WHERE id = m.reply_to));
$$;

CREATE FUNCTION try_again_later(s seat, p_trouble text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    was_parked boolean := is_parked(s);
BEGIN
    UPDATE seat SET tries = tries + 1, trouble = p_trouble, news = true,
        retry_at = clock_timestamp() + CASE tries WHEN 0 THEN '1 second' WHEN 1 THEN '2 seconds'
            ELSE least(interval '5 seconds' * 2 ^ least(tries - 2, 10), '30 minutes') END
    WHERE name = s.name RETURNING * INTO s;
    IF is_parked(s) AND NOT s.human THEN
        PERFORM break_promises(s.name, format('It is parked: %s.', p_trouble), true);
    END IF;
    IF is_parked(s) AND NOT was_parked THEN
        PERFORM tell_askers(s.name, format(
            '%s is parked after %s tries: %s. Your request stays open and is tried again. %s',
            s.name, s.tries, p_trouble, where_is_log(s.name)));
    END IF;
END $$;

-- p_status is negative for a signal. A session that never had a process ends with NULL.
CREATE FUNCTION end_session(p_session bigint, p_status integer, p_failure text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
        WHEN ended.revoked IS NOT NULL THEN NULL
        WHEN ended.failure IS NOT NULL THEN ended.failure
        WHEN ended.origin = 'notify' THEN CASE WHEN p_status <> 0 THEN 'its notify command ' || how END
        WHEN p_status = 75 THEN 'it exited with status 75, to be tried again'
        WHEN ended.origin = 'boot' AND ended.last_read IS NULL AND ended.unheeded > 0
            AND has_waking_mail(s.name) THEN 'it ' || how || ' without reading its mail' END;

    IF trouble IS NOT NULL THEN
        PERFORM hand_back(ended) WHERE NOT s.human;
        PERFORM try_again_later(s, trouble);
    ELSIF ended.revoked IN ('down', 'moved') OR p_status IS NULL THEN
        PERFORM hand_back(ended) WHERE NOT s.human;
        UPDATE seat SET news = true WHERE name = s.name;
    ELSE
        UPDATE seat SET tries = 0, retry_at = NULL, trouble = NULL WHERE name = s.name AND tries > 0;
        IF (p_status <> 0 OR ended.revoked IS NOT NULL) AND NOT s.human THEN
            how := CASE ended.revoked WHEN 'stopped' THEN 'was stopped by an operator'
                                      WHEN 'retired' THEN 'was retired' ELSE how END;
            PERFORM fail_request(m, format('%s %s. %s', s.name, how, where_is_log(s.name)))
            FROM agent_org_handoff m WHERE recipient = s.name AND is_open AND NOT unread AND NOT held
                AND ended.last_read IS NOT NULL;  -- one that read nothing was not working on them
            PERFORM break_promises(s.name, format('It %s.', how));
        END IF;
    END IF;
    -- A clean exit with requests unanswered or promises unkept is for the timers: see settle_debts.
    PERFORM ring('mail', s.host, s.name);
END $$;
