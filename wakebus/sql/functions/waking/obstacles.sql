-- What keeps a seat from being woken. An obstacle defers the wake, and never drops it.

CREATE FUNCTION wake_limit(s seat) RETURNS obstacle LANGUAGE plpgsql AS $$
DECLARE
    worst obstacle;
    frees_at timestamptz;
BEGIN
    FOR i IN 1..cardinality(s.limit_counts) LOOP
        CONTINUE WHEN s.wakes < s.limit_counts[i];
        SELECT at + s.limit_windows[i] INTO frees_at FROM wake
        WHERE seat = s.name AND number = s.wakes + 1 - s.limit_counts[i];
        IF frees_at > greatest(clock_timestamp(), worst.until) THEN
            worst := (
                CASE WHEN i = cardinality(s.limit_counts) THEN 'last limit' ELSE 'limit' END,
                format('it is at its wake limit of %s/%s',
                       s.limit_counts[i], spell_duration(s.limit_windows[i])),
                frees_at);
        END IF;
    END LOOP;
    RETURN worst;
END $$;

-- Why the seat cannot be woken now, the session cap aside. All fields are null when it can.
CREATE FUNCTION obstacle_to(s seat, p_live boolean, p_host_down boolean) RETURNS obstacle
LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE
        WHEN s.retired THEN ('retired', 'it is retired', NULL)::obstacle
        WHEN s.paused THEN ('paused', 'it is paused', NULL)::obstacle
        WHEN p_host_down THEN ('down', 'its host is shutting down', NULL)::obstacle
        WHEN NOT s.wakeable AND NOT s.human
            THEN ('moved', format('the host %s has not declared it yet', s.host), NULL)::obstacle
        WHEN NOT p_live AND s.retry_at > clock_timestamp() THEN CASE
            WHEN s.at_usage_limit THEN ('usage limit', s.trouble, s.retry_at)::obstacle
            WHEN is_parked(s) THEN ('parked', 'it is parked: ' || s.trouble, s.retry_at)::obstacle
            ELSE ('retry', 'it is about to be tried again: ' || s.trouble, s.retry_at)::obstacle END
        WHEN s.human THEN NULL
        WHEN is_budgeted(s) AND budget_obstacle(s.name) IS NOT NULL THEN budget_obstacle(s.name)
        WHEN s.checkout IS NOT NULL AND wake_limit(s) IS NULL THEN checkout_obstacle(s)
        ELSE wake_limit(s) END;
END $$;

CREATE FUNCTION alert_about_wake_limit(s seat, o obstacle) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF o.cause = 'last limit' AND coalesce(time_since(s.limit_told_at) > '1 hour', true) THEN
        UPDATE seat SET limit_told_at = clock_timestamp() WHERE name = s.name;
        PERFORM tell_operator(format(
            'Wakes of %s are being deferred, because %s. If it is in a loop, run: cw stop %1$s',
            s.name, o.reason));
    END IF;
END $$;
