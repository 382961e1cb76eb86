-- Wakes the seat that wrote an RFC, once for each decision. The name comes from the RFC's own text,
-- so it may be no seat's. A decision from before this bus first ran is no news.
CREATE FUNCTION tell_rfc_author(p_seat text, p_key text, p_at timestamptz, p_text text) RETURNS void
LANGUAGE sql /* caller: supervisor, full scans */ AS $$
    WITH first_time AS (
        INSERT INTO rfc_decision SELECT p_key FROM seat
        WHERE name = p_seat AND NOT (hidden OR retired)
            AND p_at >= (SELECT date_trunc('second', min(started_at)) FROM listener_run)
        ON CONFLICT DO NOTHING RETURNING key)
    SELECT tell(p_seat, 'approval', NULL, p_text) FROM first_time
$$;
