-- What time does to a seat: deadlines, wake-ins, reminders. The caller holds the seat's lock.

CREATE FUNCTION fire_alarms(s seat) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
    m agent_org_handoff;
BEGIN
    FOR m IN
        SELECT * FROM agent_org_handoff WHERE recipient = s.name AND is_open AND deadline <= v_now
        LIMIT step_size()
    LOOP
        PERFORM tell_to_stop(m, 'its deadline has passed.');
        PERFORM fail_request(m, format('%s did not answer by its deadline.', s.name));
    END LOOP;

    FOR m IN
        SELECT * FROM agent_org_handoff WHERE recipient = s.name AND wake_at <= v_now
        LIMIT step_size()
    LOOP
        IF m.is_open THEN
            UPDATE agent_org_handoff SET wake_at = NULL WHERE id = m.id;
            PERFORM bring_back(m, 'timer', format('You asked to be woken now about %s.', m.id));
        ELSE
            UPDATE agent_org_handoff SET wake_at = NULL, quiet = false, seen = false WHERE id = m.id;
            PERFORM ring('mail', s.host, s.name);
        END IF;
    END LOOP;
END $$;

-- For a sleeping agent with no waking mail.
CREATE FUNCTION follow_up_on_sleeper(s seat, p_excused bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM chase_unanswered(s, p_excused);
    PERFORM break_promise(p, rtrim('Its session ended. ' || where_is_log(s.name)))
    FROM (SELECT p FROM board_promise p WHERE seat = s.name AND request IS NULL ORDER BY key) AS open
    WHERE NOT is_excused(p);
    PERFORM drop_conversation_if_done(s);
END $$;

-- Does what is due, and returns when the seat next needs the listener.
CREATE FUNCTION run_timers(s seat, p_host_down boolean) RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    live session := live_session(s.name);
    waiting boolean;
    excused bigint[] := '{}';
    has_mail boolean;
    o obstacle;
    clock timestamptz;
    due timestamptz;
BEGIN
    PERFORM fire_alarms(s);
    IF s.retired THEN
        PERFORM fail_request(m, format('the seat %s was retired.', s.name))
        FROM agent_org_handoff m WHERE recipient = s.name AND is_open LIMIT step_size();
        PERFORM break_promises(s.name, 'It was retired.'), withdraw_approvals(s.name, NULL);
    END IF;

    -- Waits are read before mail, so that an answer that lands in between is seen as mail.
    waiting := NOT s.human AND is_waiting(s.name);
    IF waiting THEN
        excused := excused_requests(s.name);
    END IF;
    has_mail := has_waking_mail(s.name);
    IF has_mail OR s.news THEN
        o := obstacle_to(s, live.id IS NOT NULL, p_host_down);
        IF o.cause = 'budget' THEN
            PERFORM tell_askers_about_budget(s, o);
        ELSIF o.cause IS NOT NULL AND (s.news OR live.id IS NULL) THEN
            PERFORM alert_about_wake_limit(s, o);
        END IF;
    END IF;

    -- The clock also stops while a boot is deferred, since a reminder counts from the first wake.
    s := set_reminder_clock(s, s.paused OR is_parked(s) OR s.queued_at IS NOT NULL
                               OR live.id IS NULL AND coalesce(o.cause <> 'retry', false));
    PERFORM excuse_reminders(s, excused);
    IF s.clock_stopped_at IS NULL THEN
        clock := reminder_clock(s);
        PERFORM remind(m) FROM agent_org_handoff m
        WHERE recipient = s.name AND is_open AND remind_at <= clock LIMIT step_size();
        SELECT remind_at + s.clock_lag INTO due FROM agent_org_handoff
        WHERE recipient = s.name AND is_open AND remind_at IS NOT NULL ORDER BY remind_at LIMIT 1;
    END IF;

    IF waiting AND (live.id IS NULL OR NOT live.busy OR is_blocked(s.name)) THEN
        PERFORM alert_about_deadlock(s.name);
    END IF;
    -- The steps above may have sent it mail, so that is looked at again.
    IF live.id IS NULL AND NOT (s.human OR s.paused OR has_mail) AND NOT has_waking_mail(s.name) THEN
        PERFORM follow_up_on_sleeper(s, excused);
    END IF;

    RETURN least(
        due,
        -- Another obstacle has just ended, and only a look can put it in line for the checkout.
        CASE WHEN o.cause = 'checkout' AND s.awaits_checkout_since IS NULL AND has_mail
                 AND (live.id IS NULL OR live.nudgeable) THEN clock_timestamp() + interval '10 ms'
             WHEN o.cause IS NOT NULL THEN o.until
             -- An obstacle may have gone since the listener's last look.
             WHEN is_owed_nudge(s, live)
                 OR live.id IS NULL AND s.queued_at IS NULL AND has_mail AND may_boot_for_mail(s)
                 THEN clock_timestamp() + interval '10 ms'
             WHEN has_mail THEN next_nudge_at(s, live) END,
        (SELECT wake_at FROM agent_org_handoff WHERE recipient = s.name AND wake_at IS NOT NULL
         ORDER BY wake_at LIMIT 1),
        (SELECT deadline FROM agent_org_handoff
         WHERE recipient = s.name AND is_open AND deadline IS NOT NULL ORDER BY deadline LIMIT 1));
END $$;

-- The listener's step after wake_seats: the seconds until each seat next needs it, or null.
CREATE FUNCTION tick_seats(p_host text, p_run bigint, p_seats text)
RETURNS TABLE (seat_name text, due_in double precision)
LANGUAGE plpgsql /* caller: listener */ AS $$
DECLARE
    h host := host_of_run(p_host, p_run);
    s seat;
BEGIN
    FOREACH seat_name IN ARRAY string_to_array(p_seats, ' ') LOOP
        SELECT * INTO s FROM seat WHERE name = seat_name FOR NO KEY UPDATE SKIP LOCKED;
        IF NOT FOUND THEN
            due_in := (SELECT 0.01 FROM seat WHERE name = seat_name);
        ELSIF coalesce(s.host, p_host) <> p_host THEN
            due_in := NULL;
        ELSE
            due_in := date_part('epoch', run_timers(s, h.down) - clock_timestamp());
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;
