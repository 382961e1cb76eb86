-- Names for states that were implicit, and constraints that hold them.
-- Postgres parses a CHECK again for each statement, and an array is quicker to parse than an IN list.

ALTER TABLE agent_org_handoff
    -- The requests that its sender cannot answer until it is answered. Null: its causes.
    ADD serves bigint[],
    -- Why an open request's reminder is not counting down, and how long it has left.
    ADD reminder_waits_for text,
    ADD reminder_left interval,
    ADD crashed_on boolean NOT NULL DEFAULT false,  -- a session that had read it crashed
    ADD set_aside boolean NOT NULL DEFAULT false;   -- until its task has budget again

UPDATE agent_org_handoff SET reminder_waits_for = 'first wake', remind_at = NULL
WHERE is_open AND remind_at = 'infinity';

-- A wait used to excuse all that its seat owed. It keeps those that are older than itself.
UPDATE agent_org_handoff asked SET serves = asked.causes || ARRAY(
    SELECT id FROM agent_org_handoff WHERE recipient = asked.sender AND is_open AND id < asked.id
    LIMIT 1000)
WHERE is_open AND sender IN (SELECT name FROM seat WHERE NOT human);

CREATE INDEX handoff_reminder_waits ON agent_org_handoff (recipient, reminder_waits_for)
    WHERE reminder_waits_for IS NOT NULL;
CREATE INDEX handoff_set_aside ON agent_org_handoff (recipient) WHERE set_aside;

ALTER TABLE agent_org_handoff
    ADD CONSTRAINT known_outcome CHECK (outcome = ANY ('{answered,failed,cancelled}')),
    ADD CONSTRAINT only_open_requests_wait CHECK (
        outcome IS NULL OR NOT (held OR set_aside) AND reminder_waits_for IS NULL),
    ADD CONSTRAINT hidden_mail_is_not_unread CHECK (NOT (unread AND (held OR set_aside))),
    ADD CONSTRAINT reminder_counts_or_waits CHECK (
        reminder_waits_for IS NULL
        OR remind_at IS NULL AND reminder_waits_for = ANY ('{first wake,own wait}'));

ALTER TABLE session
    ADD last_words text,
    ADD limited_until timestamptz,                 -- its model's vendor refuses work until then
    ADD halted boolean NOT NULL DEFAULT false,     -- its runner was told to interrupt this turn
    ADD to_drop text[],                            -- why work in hand must stop; not yet passed on
    ADD CONSTRAINT known_origin CHECK (origin = ANY ('{boot,connect,notify}')),
    ADD CONSTRAINT known_revocation CHECK (
        revoked = ANY ('{stopped,retired,moved,down,unheeding,budget}')),
    ADD CONSTRAINT lease_needs_a_process CHECK (running OR ended_at IS NOT NULL);

ALTER TABLE seat
    ADD at_usage_limit boolean NOT NULL DEFAULT false,  -- retry_at is the vendor's, not a backoff
    ADD most_messages integer NOT NULL DEFAULT 10000,   -- sent in an hour
    ADD most_bytes bigint NOT NULL DEFAULT 50000000,
    ADD CONSTRAINT backoff_has_a_cause CHECK (retry_at IS NULL OR trouble IS NOT NULL),
    ADD CONSTRAINT each_limit_has_a_window CHECK (
        cardinality(limit_counts) = cardinality(limit_windows));

-- A watched promise serves the requests that the watcher had when it last looked at the key.
ALTER TABLE board_watch ADD looked_at timestamptz;
UPDATE board_watch SET looked_at = now();

ALTER TABLE board_promise
    ADD made_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    ADD work_began_at timestamptz NOT NULL DEFAULT '-infinity',  -- a later wait is for this promise
    ADD serves bigint[];

-- What each seat has sent lately, in periods of five minutes. A period may have several rows.
CREATE UNLOGGED TABLE sent_volume (
    seat text NOT NULL,
    period timestamptz NOT NULL,
    messages integer NOT NULL,
    bytes bigint NOT NULL
) WITH (fillfactor = 30);
CREATE INDEX sent_volume_recent ON sent_volume (seat, period);
