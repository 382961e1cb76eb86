-- How much an agent may send in an hour, so that one in a loop cannot fill the disk.

-- Counts a message, board write or enqueue, and refuses it if the hour's limit is already reached.
CREATE FUNCTION count_sending(who identity, p_bytes bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_period timestamptz := date_bin('5 minutes', clock_timestamp(), 'epoch');
    hour_began timestamptz := v_period - interval '55 minutes';
    used record;
BEGIN
    IF who.human THEN
        RETURN;
    END IF;
    SELECT most_messages, most_bytes, coalesce(messages, 0) AS messages, coalesce(bytes, 0) AS bytes
    INTO used FROM seat, (
        SELECT sum(messages) AS messages, sum(bytes) AS bytes FROM sent_volume
        WHERE seat = who.seat AND period >= hour_began) AS sent
    WHERE name = who.seat;
    IF used.messages >= used.most_messages OR used.bytes >= used.most_bytes THEN
        PERFORM refuse('%s is at its send limit of %s messages or %s MB an hour, so this was not '
                       'sent. Send less, or ask the operator to raise send_limit in wakebus.yaml.',
                       who.seat, used.most_messages::text, trim_scale(used.most_bytes / 1e6)::text);
    ELSIF used.messages + 1 >= used.most_messages OR used.bytes + p_bytes >= used.most_bytes THEN
        INSERT INTO agent_org_handoff (sender, recipient, kind, idempotency_key, body)
        VALUES ('wakebus', 'operator', 'alert',
                format('send limit %s %s', who.seat, extract(epoch FROM date_trunc('hour', now()))),
                format('%1$s has reached its send limit, and may be in a loop. To stop it and delete '
                       'what it sent, run: cw stop %1$s && cw db prune --flood %1$s', who.seat))
        ON CONFLICT DO NOTHING;
    END IF;

    -- A row that an open transaction holds is skipped, so that no send waits for another.
    UPDATE sent_volume SET messages = messages + 1, bytes = bytes + coalesce(p_bytes, 0)
    WHERE ctid = (SELECT ctid FROM sent_volume WHERE seat = who.seat AND period = v_period
                  LIMIT 1 FOR UPDATE SKIP LOCKED);
    IF NOT FOUND THEN
        INSERT INTO sent_volume VALUES (who.seat, v_period, 1, coalesce(p_bytes, 0));
        DELETE FROM sent_volume WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM sent_volume WHERE seat = who.seat AND period < hour_began
            FOR UPDATE SKIP LOCKED));
    END IF;
END $$;
