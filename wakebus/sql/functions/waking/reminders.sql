-- A request's one reminder. The caller holds the lock of the request's recipient.
--
-- Each seat has a reminder clock, which stops while the seat cannot be woken. On that clock an open
-- request's reminder is in one of these states:
--   counting down      remind_at is set
--   not yet started    reminder_waits_for = 'first wake': no wake can reach the running session
--   excused            reminder_waits_for = 'own wait': a wait serves it, and reminder_left is kept
--   sent               reminded

CREATE FUNCTION reminder_clock(s seat) RETURNS timestamptz LANGUAGE sql AS $$
    SELECT coalesce(s.clock_stopped_at, clock_timestamp()) - s.clock_lag
$$;

CREATE FUNCTION set_reminder_clock(s seat, p_stopped boolean) RETURNS seat LANGUAGE plpgsql AS $$
BEGIN
    IF p_stopped <> (s.clock_stopped_at IS NOT NULL) THEN
        UPDATE seat SET clock_stopped_at = CASE WHEN p_stopped THEN clock_timestamp() END,
            clock_lag = clock_lag + coalesce(time_since(clock_stopped_at), '0')
        WHERE name = s.name RETURNING * INTO s;
    END IF;
    RETURN s;
END $$;

CREATE FUNCTION start_reminders(s seat) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE agent_org_handoff
    SET remind_at = reminder_clock(s) + coalesce(remind_after, s.remind_after),
        reminder_waits_for = NULL
    WHERE recipient = s.name AND reminder_waits_for = 'first wake';
    IF FOUND THEN
        PERFORM ring('clock', s.host, s.name);
    END IF;
END $$;

-- Stops the reminders of these requests, and lets those of all others go on.
CREATE FUNCTION excuse_reminders(s seat, p_excused bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE agent_org_handoff
    SET remind_at = reminder_clock(s) + reminder_left, reminder_waits_for = NULL, reminder_left = NULL
    WHERE recipient = s.name AND reminder_waits_for = 'own wait'
        AND id NOT IN (SELECT unnest(p_excused));
    IF p_excused <> '{}' THEN
        -- IS TRUE keeps the planner on the primary key.
        UPDATE agent_org_handoff
        SET reminder_left = time_between(reminder_clock(s), remind_at),
            remind_at = NULL, reminder_waits_for = 'own wait'
        WHERE id = ANY (p_excused) AND (recipient = s.name AND remind_at IS NOT NULL) IS TRUE;
    END IF;
END $$;

CREATE FUNCTION remind(m agent_org_handoff) RETURNS void LANGUAGE sql AS $$
    UPDATE agent_org_handoff SET reminded = true, remind_at = NULL, reminder_waits_for = NULL
    WHERE id = m.id;
    SELECT bring_back(m, 'reminder', format(
        'The %s %s from %s is unanswered. This is its only reminder.', m.kind, m.id, m.sender));
    SELECT tell(m.sender, 'reminder', m.id,
                format('%s has not answered %s, and was reminded.', m.recipient, m.id), true);
$$;

-- For a sleeping seat with no waking mail: what it owes, and waits on nothing for, is not left silent.
CREATE FUNCTION chase_unanswered(s seat, p_excused bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    m agent_org_handoff;
BEGIN
    FOR m IN
        SELECT * FROM agent_org_handoff owed
        WHERE recipient = s.name AND is_taken_up(owed) AND id NOT IN (SELECT unnest(p_excused))
            -- Two agents that have asked each other may be in a deadlock, which gets its own alert.
            -- So such a request is left until its reminder is due.
            AND (remind_at IS NULL OR sender NOT IN (
                SELECT recipient FROM agent_org_handoff JOIN seat ON name = recipient AND NOT human
                WHERE sender = s.name AND is_open))
        LIMIT step_size()
    LOOP
        PERFORM ring('clock', s.host, s.name);
        IF m.reminded THEN
            PERFORM fail_request(m, format(
                '%s ended without answering, even after a reminder. %s%s',
                s.name, where_is_log(s.name), last_words_about(m)));
        ELSE
            PERFORM remind(m);
        END IF;
    END LOOP;
END $$;
