-- Sending. The trigger holds the rules, so a plain INSERT by the owner is a complete send.

CREATE FUNCTION accept_mail() RETURNS trigger LANGUAGE plpgsql /* caller: trigger */ AS $$
DECLARE
    author record;
    reader record;
BEGIN
    PERFORM check_body(NEW.body);
    IF NEW.kind IS NULL OR NOT seats_may_send(NEW.kind) AND NEW.kind NOT IN (
        'answer', 'progress', 'reminder', 'failure', 'timer', 'alert', 'approval', 'board'
    ) THEN
        PERFORM refuse('%L is not a kind of mail. Use request, decision, report or announcement.',
                       left(NEW.kind, 40));
    END IF;

    SELECT host, human, depth, causes, max_depth INTO author FROM seat WHERE name = NEW.sender;
    IF NOT FOUND AND (NEW.sender IS DISTINCT FROM 'wakebus' OR is_request(NEW.kind)) THEN
        PERFORM refuse_unknown_seat(NEW.sender);
    END IF;

    IF NEW.kind = 'announcement' AND coalesce(NEW.recipient, '*') = '*' THEN
        INSERT INTO agent_org_handoff (sender, recipient, kind, copy_of, quiet, seen)
        SELECT NEW.sender, name, NEW.kind, NEW.id, true, true FROM seat
        WHERE name <> NEW.sender AND NOT retired AND NOT hidden;
        NEW.recipient := '*';
    END IF;
    IF NEW.recipient = '*' AND NEW.kind = 'announcement'
        OR NEW.recipient = 'wakebus' AND NEW.reply_to IS NOT NULL
    THEN
        SELECT true, true, false INTO NEW.quiet, NEW.seen, NEW.unread;
        RETURN NEW;
    END IF;

    SELECT host, retired, human INTO reader FROM seat WHERE name = NEW.recipient;
    IF NOT FOUND THEN
        PERFORM refuse_unknown_seat(NEW.recipient);
    ELSIF reader.retired AND NEW.reply_to IS NULL THEN
        PERFORM refuse('The seat %s is retired: it was taken out of wakebus.yaml.', NEW.recipient);
    END IF;

    IF is_request(NEW.kind) AND author.human THEN
        NEW.depth := 1;
    ELSIF is_request(NEW.kind) THEN
        NEW.depth := author.depth + 1;
        IF NEW.causes IS NULL THEN
            NEW.causes := causes_of_new_request(NEW.session, author.causes);
            -- Answers bring their causes back, so a busy lead's would otherwise grow without end.
            IF cardinality(NEW.causes) > 1 THEN
                NEW.causes := coalesce(nullif(open_among(NEW.causes), '{}'), NEW.causes);
            END IF;
            NEW.serves := served_by_new_request(NEW.session, NEW.causes);
        ELSIF open_among(NEW.causes) = '{}' THEN
            -- Naming a request that is over does not take new work out of the task in hand.
            NEW.causes := ARRAY(SELECT DISTINCT unnest(
                NEW.causes || causes_of_new_request(NEW.session, author.causes)));
        END IF;
        -- A person is the way out of a loop, so a question to one is never held.
        NEW.held := NEW.depth > author.max_depth AND NOT reader.human;
        NEW.unread := NOT NEW.held;
        PERFORM ring('clock', author.host, NEW.sender);
    ELSIF NEW.kind IN ('announcement', 'progress') OR NEW.kind = 'report' AND author.human IS FALSE
    THEN
        NEW.quiet := true;
    END IF;

    NEW.seen := NEW.quiet;
    -- Commits that notify are serialised, so mail for the inbox alone does not ring.
    IF NOT NEW.quiet OR NEW.wake_at IS NOT NULL THEN
        PERFORM ring('mail', reader.host, NEW.recipient);
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER agent_org_bus BEFORE INSERT ON agent_org_handoff FOR EACH ROW
    WHEN (NEW.kind IS DISTINCT FROM 'ack' AND NEW.copy_of IS NULL AND NEW.board_key IS NULL)
    EXECUTE FUNCTION accept_mail();

-- What the sender should know when no listener can acknowledge its mail.
CREATE FUNCTION absence_note(p_seat text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    home record;
BEGIN
    SELECT seat.host, host_state(h) AS state INTO home
    FROM seat LEFT JOIN host h ON h.name = seat.host WHERE seat.name = p_seat;
    RETURN CASE
        WHEN home.host IS NULL OR home.state = 'listening' THEN NULL
        WHEN home.state = 'away'
            THEN format('The host %s is away. The mail waits until it wakes.', home.host)
        ELSE format('No listener is running on %s. The mail waits for `cw up` there.', home.host) END;
END $$;

-- p_alone says that the send is its own transaction, and so may lock the session's row.
CREATE FUNCTION send(
    p_credential text, p_recipient text, p_body text, p_kind text DEFAULT 'request',
    p_alone boolean DEFAULT false, p_key text DEFAULT NULL, p_deadline interval DEFAULT NULL,
    p_remind_after interval DEFAULT NULL, p_cause bigint DEFAULT NULL, p_produces text DEFAULT NULL,
    p_budget_unit text DEFAULT NULL, p_budget_amount numeric DEFAULT NULL
) RETURNS receipt LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify(p_credential);
    m agent_org_handoff;
BEGIN
    IF p_kind IS NULL OR NOT seats_may_send(p_kind) THEN
        PERFORM refuse('A seat can send a request, decision, report or announcement, not %L.',
                       left(p_kind, 40));
    ELSIF NOT is_request(p_kind) AND coalesce(p_deadline, p_remind_after) IS NOT NULL
    THEN
        PERFORM refuse('Only a request or decision can have a deadline or a reminder.');
    ELSIF NOT is_request(p_kind) AND p_produces IS NOT NULL THEN
        PERFORM refuse('Only a request or decision can produce a key.');
    ELSIF NOT is_request(p_kind) AND p_budget_unit IS NOT NULL THEN
        PERFORM refuse('Only a request or decision can have a budget.');
    ELSIF length(p_key) NOT BETWEEN 1 AND 200 THEN
        PERFORM refuse('An idempotency key has 1 to 200 characters.');
    END IF;
    IF p_cause IS NOT NULL THEN
        PERFORM FROM agent_org_handoff
        WHERE id = p_cause AND recipient = who.seat AND is_request(kind);
        IF NOT FOUND THEN
            PERFORM refuse('%s is not a request to %s.', p_cause::text, who.seat);
        END IF;
    END IF;
    IF p_alone THEN
        PERFORM note_activity(who);
    END IF;

    IF p_key IS NOT NULL THEN
        -- A retry that overlaps the first try waits here for it to commit.
        PERFORM pg_advisory_xact_lock(hashtextextended(who.seat || ' ' || p_key, 0));
        SELECT * INTO m FROM agent_org_handoff WHERE sender = who.seat AND idempotency_key = p_key;
        IF FOUND THEN
            IF (m.recipient, m.kind, m.body, m.produces)
                IS DISTINCT FROM (p_recipient, p_kind, p_body, p_produces)
            THEN
                PERFORM refuse('That key already sent the different mail %s. Use a new key.',
                               m.id::text);
            END IF;
            RETURN (m.id, m.kind, m.recipient, true, NULL::text);
        END IF;
    END IF;

    IF NOT who.owner THEN
        PERFORM count_sending(who, octet_length(p_body));
    END IF;
    INSERT INTO agent_org_handoff (
        sender, recipient, kind, body, idempotency_key, session, deadline, remind_after, causes,
        produces)
    VALUES (
        who.seat, p_recipient, p_kind, p_body, p_key, who.session, clock_timestamp() + p_deadline,
        p_remind_after, CASE WHEN p_cause IS NOT NULL THEN ARRAY[p_cause] END, p_produces)
    RETURNING id, recipient INTO m.id, m.recipient;
    IF p_produces IS NOT NULL THEN
        PERFORM promise_for_request(m.id, m.recipient, p_produces);
    END IF;
    IF p_budget_unit IS NOT NULL THEN
        PERFORM give_budget(m.id, p_budget_unit, p_budget_amount);
    END IF;
    RETURN (m.id, p_kind, m.recipient, false, absence_note(m.recipient));
END $$;

CREATE FUNCTION reply(
    p_credential text, p_id bigint, p_body text,
    p_progress boolean DEFAULT false, p_wake_in interval DEFAULT NULL, p_work jsonb DEFAULT NULL
) RETURNS receipt LANGUAGE plpgsql /* caller: anyone */ AS $$
DECLARE
    who identity := identify_and_lock(p_credential);
    m agent_org_handoff;
    sent receipt;
BEGIN
    SELECT * INTO m FROM agent_org_handoff WHERE id = p_id AND who.seat IN (sender, recipient);
    IF NOT FOUND THEN
        PERFORM refuse('%s has no mail %s. See: cw inbox', who.seat, p_id::text);
    ELSIF m.recipient = '*' THEN
        PERFORM refuse('%s is your own announcement, so there is nobody to reply to. To add to it, '
                       'run: cw announce TEXT', p_id::text);
    END IF;
    -- At its limit a seat can still close a request, with a short answer.
    IF NOT (m.is_open AND m.recipient = who.seat AND NOT p_progress AND p_wake_in IS NULL
            AND octet_length(p_body) <= 4000)
    THEN
        PERFORM count_sending(who, octet_length(p_body));
    END IF;
    PERFORM mark_read(who, ARRAY[p_id]);
    sent.repeated := false;
    sent.recipient := CASE WHEN m.recipient = who.seat THEN m.sender ELSE m.recipient END;

    IF NOT is_request(m.kind) OR m.recipient <> who.seat OR m.held
        OR m.outcome IS NOT DISTINCT FROM 'cancelled'
    THEN
        sent.kind := 'report';
        sent.note := CASE
            WHEN m.outcome = 'cancelled' THEN 'That request was cancelled. Stop working on it.'
            WHEN is_recall(m.kind) AND NOT m.quiet
                THEN format('That was a notice. To answer the request, reply to %s.', m.reply_to)
            ELSE 'That is not a request to you, so your reply went as a report.' END;
    ELSIF p_progress OR p_wake_in IS NOT NULL THEN
        sent.kind := 'progress';
    ELSE
        sent.kind := 'answer';
        IF p_work IS NULL THEN
            sent.id := close_request(m, 'answered', who.seat, p_body, who.session);
        ELSE
            sent.id := answer_with_work(m, who, p_body, p_work);
        END IF;
        IF m.produces IS NOT NULL AND who.seat = ANY (promisers(m.produces)) THEN
            sent.note := format('You have yet to write the key %s.', m.produces);
        END IF;
        RETURN sent;
    END IF;

    IF p_wake_in IS NOT NULL THEN
        IF sent.kind <> 'progress' OR NOT m.is_open THEN
            PERFORM refuse('--wake-in needs an open request to you, and %s is not one.', p_id::text);
        END IF;
        UPDATE agent_org_handoff SET wake_at = clock_timestamp() + p_wake_in WHERE id = p_id;
        PERFORM ring_clock(who.seat);
    END IF;
    INSERT INTO agent_org_handoff (sender, recipient, kind, body, reply_to, session, quiet)
    VALUES (who.seat, sent.recipient, sent.kind, p_body, p_id, who.session,
            m.outcome IS NOT DISTINCT FROM 'cancelled')
    RETURNING id INTO sent.id;
    RETURN sent;
END $$;
