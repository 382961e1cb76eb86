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

-- Null arguments change nothing.
CREATE FUNCTION report_session(
    p_credential text, p_conversation text, p_nudgeable boolean, p_busy boolean,
    p_failure text, p_notice text, p_last_words text DEFAULT NULL, p_retry_at timestamptz DEFAULT NULL
) RETURNS void LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    live session := identify_session(p_credential);
    s seat := lock_seat(live.seat);
    notice text := format('About %s: %s', s.name, left(p_notice, 2000));
BEGIN
    UPDATE session SET nudgeable = coalesce(p_nudgeable, nudgeable),
        failure = CASE WHEN origin = 'boot' THEN coalesce(left(p_failure, 500), failure) END,
        last_words = coalesce(nullif(left(p_last_words, 20000), ''), last_words),
        -- No vendor's limit lasts longer, so a later time is a misreading.
        limited_until = CASE WHEN p_retry_at IS NULL THEN limited_until
                             ELSE least(p_retry_at, now() + interval '32 days') END
    WHERE id = live.id;
    PERFORM set_busy(live.id, p_busy) WHERE p_busy IS NOT NULL;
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
            AND is_request(m.kind) AND (m.is_open OR m.read_at >= live.turn_began_at)
            AND NOT EXISTS (SELECT FROM agent_org_handoff WHERE reply_to = m.id AND body = notice);
    END IF;
    IF p_nudgeable OR NOT p_busy THEN
        PERFORM ring('mail', s.host, s.name);
    END IF;
END $$;

-- The end-of-turn check: the wake text if the agent is to take one more turn, else null.
CREATE FUNCTION end_turn(p_credential text) RETURNS text
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    live session := identify_session(p_credential);
    s seat := lock_seat(live.seat);
    reason text := (obstacle_to(s, true, (SELECT down FROM host WHERE name = s.host))).reason;
    v_text text;
BEGIN
    IF live.halted THEN
        PERFORM hand_back(live), forget_wake(s.name);
        live := live_session(s.name);
    END IF;
    -- Taking new mail in here keeps the listener from nudging for it afterwards.
    s.news := acknowledge(s, live, reason) OR s.news;
    IF reason IS NULL AND may_force_turn(s, live) THEN
        v_text := wake_text(s.name, false);
    END IF;

    UPDATE session SET turn_began_at = clock_timestamp(), halted = false, to_drop = NULL
    WHERE id = live.id;
    PERFORM set_busy(live.id, v_text IS NOT NULL);
    IF v_text IS NOT NULL THEN
        PERFORM record_wake(s, 'turn', live.id), start_reminders(s);
    ELSE
        PERFORM set_news(s.name, s.news);
    END IF;
    IF live.last_read IS NOT NULL AND live.failure IS NULL THEN
        PERFORM clear_trouble(ARRAY[s.name]);
    END IF;
    PERFORM ring('mail', s.host, s.name);
    RETURN v_text;
END $$;

-- The turn hit a limit that another try would hit again. So what it had in hand fails, once.
CREATE FUNCTION fail_turn(p_credential text, p_reason text) RETURNS void
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    live session := identify_session(p_credential);
    in_hand bigint[] := ARRAY(SELECT id FROM mail_in_hand(live));
    failed bigint[] := open_among(requests_in_hand(live));
    why text := format('%s was stopped: %s. %s', live.seat, rtrim(left(p_reason, 500), '. '),
                       where_is_log(live.seat));
BEGIN
    -- Mail that it was woken for and did not read would only boot it into the same limit.
    PERFORM mark_read(identify(p_credential), in_hand);
    PERFORM fail_request(m, why || last_words_about(m))
    FROM agent_org_handoff m WHERE id = ANY (failed) AND recipient = live.seat;
    IF NOT FOUND THEN
        PERFORM tell_operator(why);
    END IF;
    PERFORM break_promises(live.seat, why), forget_wake(live.seat);
END $$;

-- For a conversation that cannot be resumed. Returns the prompt for a fresh one, which is given
-- every open request again.
CREATE FUNCTION start_afresh(p_credential text) RETURNS text
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    live session := identify_session(p_credential);
BEGIN
    UPDATE seat SET conversation = NULL WHERE name = live.seat;
    PERFORM hand_back(live);
    UPDATE agent_org_handoff m SET unread = true WHERE recipient = live.seat AND is_taken_up(m);
    RETURN wake_text(live.seat, false);
END $$;

-- Gives the seat back while the process goes on.
CREATE FUNCTION disconnect_seat(p_credential text) RETURNS void
LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    live session := identify_session(p_credential);
BEGIN
    IF live.origin <> 'connect' THEN
        PERFORM refuse('The listener booted this session. It ends when its process exits.');
    END IF;
    PERFORM end_session(live.id, 0), ring('sessions', live.host, live.seat);
END $$;
