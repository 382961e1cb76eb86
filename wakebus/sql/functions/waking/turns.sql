-- What a session says about itself.

CREATE FUNCTION identify_session(p_credential text) RETURNS session LANGUAGE plpgsql AS $$
DECLARE
    who identity := identify_and_lock(p_credential);
BEGIN
    IF who.session IS NULL THEN
        PERFORM refuse('This works only inside a session. Run: cw connect SEAT');
    END IF;
    RETURN live_session(who.seat);
END $$;

-- Null arguments change nothing. Token counts are added up.
CREATE FUNCTION report_session(
    p_credential text, p_conversation text, p_nudgeable boolean, p_busy boolean,
    p_input_tokens bigint, p_output_tokens bigint, p_failure text, p_notice text
) RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    live session := identify_session(p_credential);
    s seat := lock_seat(live.seat);
    notice text := format('About %s: %s', s.name, left(p_notice, 2000));
BEGIN
    UPDATE session SET nudgeable = coalesce(p_nudgeable, nudgeable), busy = coalesce(p_busy, busy),
        input_tokens = input_tokens + coalesce(p_input_tokens, 0),
        output_tokens = output_tokens + coalesce(p_output_tokens, 0),
        failure = CASE WHEN origin = 'boot' THEN coalesce(left(p_failure, 500), failure) END
    WHERE id = live.id;
    UPDATE seat SET conversation = nullif(left(p_conversation, 200), '')
    WHERE name = s.name AND p_conversation IS NOT NULL;

    IF p_failure IS NOT NULL AND live.origin = 'connect' THEN
        PERFORM tell_askers(s.name, format(
            'A turn of %s, which a person has connected, failed: %s', s.name, left(p_failure, 500)));
    END IF;
    IF p_notice IS NOT NULL THEN
        -- Also to those just answered: an agent that was refused its tools often says "done".
        PERFORM tell(m.sender, 'report', m.id, notice)
        FROM agent_org_handoff m
        WHERE m.id = ANY (live.last_read || ARRAY(
                SELECT id FROM agent_org_handoff WHERE recipient = s.name AND is_open AND NOT held))
            AND m.kind IN ('request', 'decision') AND (m.is_open OR m.read_at >= live.turn_began_at)
            AND NOT EXISTS (SELECT FROM agent_org_handoff WHERE reply_to = m.id AND body = notice);
    END IF;
    IF p_nudgeable OR NOT p_busy THEN
        PERFORM ring('mail', s.host, s.name);
    END IF;
END $$;

-- The end-of-turn check: the wake text if the agent is to take one more turn, else null.
CREATE FUNCTION end_turn(p_credential text) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    live session := identify_session(p_credential);
    s seat := lock_seat(live.seat);
    reason text := (obstacle_to(s, true, (SELECT down FROM host WHERE name = s.host))).reason;
    v_text text;
BEGIN
    -- Taking new mail in here keeps the listener from nudging for it afterwards.
    s.news := acknowledge(s, live, reason) OR s.news;
    IF reason IS NULL AND (live.unheeded = 0 OR CASE live.woken_by
        WHEN 'nudge' THEN false  -- the engine has that turn queued
        WHEN 'turn' THEN s.news AND live.unheeded < 3
        ELSE true END)
    THEN
        v_text := wake_text(s.name, false);
    END IF;

    UPDATE session SET busy = v_text IS NOT NULL, turn_began_at = clock_timestamp()
    WHERE id = live.id;
    IF v_text IS NOT NULL THEN
        PERFORM record_wake(s, 'turn', live.id), start_reminders(s);
    ELSE
        UPDATE seat SET news = s.news WHERE name = s.name;
    END IF;
    IF live.last_read IS NOT NULL AND live.failure IS NULL THEN
        UPDATE seat SET tries = 0, retry_at = NULL, trouble = NULL WHERE name = s.name AND tries > 0;
    END IF;
    PERFORM ring('mail', s.host, s.name);
    RETURN v_text;
END $$;

-- Gives the seat back while the process goes on.
CREATE FUNCTION disconnect_seat(p_credential text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    live session := identify_session(p_credential);
BEGIN
    IF live.origin <> 'connect' THEN
        PERFORM refuse('The listener booted this session. It ends when its process exits.');
    END IF;
    PERFORM end_session(live.id, 0), ring('sessions', live.host, live.seat);
END $$;
