-- Seats that share a git checkout take turns in it, in the order in which they came to wait.

-- An idle or blocked session gives way, so a seat that waits on another cannot keep it out.
CREATE FUNCTION seat_at_work_beside(s seat) RETURNS text LANGUAGE sql AS $$
    SELECT other.name FROM seat other JOIN session live ON live.seat = other.name
    WHERE (other.host, other.checkout) = (s.host, s.checkout) AND other.name <> s.name
        AND live.ended_at IS NULL AND NOT is_blocked(other.name)
        -- A person's session may stay open for days, so it counts only in a turn that we know of.
        AND CASE live.origin WHEN 'connect' THEN live.busy OR has_nudge_outstanding(live) AND NOT live.given_up
                             ELSE NOT is_idle(live) END
    LIMIT 1
$$;

CREATE FUNCTION next_in_checkout(s seat) RETURNS text LANGUAGE sql AS $$
    SELECT name FROM seat
    WHERE (host, checkout) = (s.host, s.checkout) AND awaits_checkout_since IS NOT NULL
    ORDER BY awaits_checkout_since, name LIMIT 1
$$;

CREATE FUNCTION checkout_obstacle(s seat) RETURNS obstacle LANGUAGE plpgsql AS $$
DECLARE
    live session := live_session(s.name);
    other text := seat_at_work_beside(s);
BEGIN
    IF live.id IS NOT NULL AND NOT is_idle(live) THEN
        RETURN NULL;  -- the turn is its own
    ELSIF other IS NOT NULL THEN
        RETURN ('checkout', other || ' is working in the same checkout', NULL)::obstacle;
    END IF;
    other := next_in_checkout(s);
    RETURN CASE WHEN other <> s.name
        THEN ('checkout', other || ' is next in the same checkout', NULL)::obstacle END;
END $$;

-- After the listener has looked at a seat, which it does whenever that seat's session ends, blocks
-- or falls idle. Whoever is next is rung if the checkout is free.
CREATE FUNCTION pass_checkout_on(s seat, p_was_kept_out boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    live session := live_session(s.name);
    waiting seat;
BEGIN
    PERFORM await_checkout(s.name, p_was_kept_out AND CASE
        WHEN live.id IS NULL THEN has_waking_mail(s.name)
        ELSE live.nudgeable AND wake_text(s.name, true) IS NOT NULL END);
    SELECT * INTO waiting FROM seat WHERE name = (SELECT next_in_checkout(s));
    IF FOUND AND seat_at_work_beside(waiting) IS NULL THEN
        PERFORM ring('mail', waiting.host, waiting.name);
    END IF;
END $$;
