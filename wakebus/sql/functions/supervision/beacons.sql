-- Signs of life from scheduled jobs.

CREATE FUNCTION send_beacon(p_credential text, p_name text) RETURNS void
LANGUAGE plpgsql /* caller: anyone */ AS $$
BEGIN
    PERFORM identify(p_credential);
    IF (p_name ~ '^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$') IS NOT TRUE THEN
        PERFORM refuse('A beacon''s name has up to 64 letters, digits, dots, dashes and underscores.');
    END IF;
    INSERT INTO beacon VALUES (p_name, now()) ON CONFLICT (name) DO UPDATE SET sent_at = now();
END $$;

CREATE FUNCTION beacon_ages(p_names text[]) RETURNS TABLE (name text, age interval)
LANGUAGE sql /* caller: supervisor */ AS $$
    SELECT name, now() - sent_at FROM beacon WHERE name = ANY (p_names)
$$;
