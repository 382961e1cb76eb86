-- One row: what this bus is, and which code last migrated it.
CREATE TABLE bus (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    version integer NOT NULL DEFAULT 0,
    functions_digest text NOT NULL DEFAULT '',
    release text NOT NULL DEFAULT '0',
    session_role text NOT NULL DEFAULT 'wakebus_session_' || left(gen_random_uuid()::text, 8),
    session_password text NOT NULL DEFAULT gen_random_uuid()::text
);
INSERT INTO bus DEFAULT VALUES;

CREATE TABLE host (
    name text PRIMARY KEY,
    home text NOT NULL,                       -- tells two machines with one name apart
    run bigint NOT NULL,                      -- the one listener_run that may act
    heartbeat_at timestamptz NOT NULL,
    max_sessions integer NOT NULL DEFAULT 16,
    sleeps boolean NOT NULL DEFAULT false,    -- a laptop: silence is no outage
    down boolean NOT NULL DEFAULT false       -- from `cw down` until the next listener starts
);

CREATE TABLE listener_run (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    host text NOT NULL,
    pid integer NOT NULL,
    code jsonb NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz,
    clean boolean NOT NULL DEFAULT false      -- it ended because it was told to
);

CREATE TABLE seat (
    name text PRIMARY KEY,
    host text,                                -- null: any listener serves it
    human boolean NOT NULL DEFAULT false,
    hidden boolean NOT NULL DEFAULT false,    -- a canary's

    -- From the host's file. Commands are never stored.
    wakeable boolean NOT NULL DEFAULT true,   -- its host has a command to start for it
    nudgeable boolean NOT NULL DEFAULT false,
    engine text,
    role text NOT NULL DEFAULT '',
    fresh_when_done boolean NOT NULL DEFAULT false,
    remind_after interval NOT NULL DEFAULT '5 minutes',
    nudge_again interval NOT NULL DEFAULT '2 minutes',
    limit_counts integer[] NOT NULL DEFAULT '{20, 120}',
    limit_windows interval[] NOT NULL DEFAULT '{1 minute, 1 hour}',  -- shortest first
    max_depth integer NOT NULL DEFAULT 20,

    retired boolean NOT NULL DEFAULT false,
    paused boolean NOT NULL DEFAULT false,
    conversation text,
    news boolean NOT NULL DEFAULT false,      -- mail has come that no wake has named
    wakes bigint NOT NULL DEFAULT 0,
    limit_told_at timestamptz,
    queued_at timestamptz,                    -- since when it waits for a place under the cap
    tries integer NOT NULL DEFAULT 0,         -- sessions in a row that got nothing done
    retry_at timestamptz,
    trouble text,

    -- The reminder clock, which is real time less clock_lag.
    clock_stopped_at timestamptz,
    clock_lag interval NOT NULL DEFAULT '0',

    -- What it read last, which its own requests inherit.
    depth integer NOT NULL DEFAULT 0,
    causes bigint[]
);
CREATE INDEX seat_queued ON seat (host, queued_at) WHERE queued_at IS NOT NULL;
INSERT INTO seat (name, human, wakeable) VALUES ('operator', true, false);

-- A session holds its seat's lease until ended_at. Its id is the lease's term.
CREATE TABLE session (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    seat text NOT NULL,
    host text NOT NULL,
    origin text NOT NULL,                     -- boot, connect or notify
    token_hash bytea NOT NULL,
    capped boolean NOT NULL,                  -- counts against the host's cap
    nudgeable boolean NOT NULL,

    running boolean NOT NULL DEFAULT true,    -- its process may exist, with or without the lease
    pid integer,
    birth text,                               -- tells the process from a later one with its pid
    log text,

    busy boolean,                             -- null when the program does not say
    turn_began_at timestamptz NOT NULL DEFAULT now(),
    woken_at timestamptz,
    woken_by text,
    unheeded integer NOT NULL DEFAULT 0,      -- wakes since it last read mail
    given_up boolean NOT NULL DEFAULT false,  -- it ignored its nudges, and gets no more repeats
    last_read bigint[],                       -- the waking mail that it read lately, newest first
    failure text,
    input_tokens bigint NOT NULL DEFAULT 0,
    output_tokens bigint NOT NULL DEFAULT 0,

    started_at timestamptz NOT NULL DEFAULT now(),
    heartbeat_at timestamptz NOT NULL DEFAULT now(),
    active_at timestamptz NOT NULL DEFAULT now(),
    revoked text,                             -- why its token no longer holds
    ended_at timestamptz,
    exit_status integer
);
CREATE UNIQUE INDEX session_lease ON session (seat) WHERE ended_at IS NULL;
CREATE INDEX session_running ON session (host) WHERE running;
CREATE INDEX session_history ON session (seat, id);

-- For scripts that act as a seat outside any session.
CREATE TABLE seat_token (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    seat text NOT NULL,
    token_hash bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

CREATE TABLE wake (
    seat text NOT NULL,
    number bigint NOT NULL,                   -- counts up per seat, so a window is one look-up
    at timestamptz NOT NULL,
    how text NOT NULL,                        -- boot, nudge, turn or notify
    session bigint NOT NULL,
    PRIMARY KEY (seat, number)
);
CREATE INDEX wake_time ON wake (seat, at);

CREATE TABLE agent_org_handoff (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sender text NOT NULL,
    recipient text NOT NULL,                  -- '*' on an announcement's original
    kind text NOT NULL,
    body text,                                -- null on an announcement's copies
    copy_of bigint,
    reply_to bigint,
    idempotency_key text,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    session bigint,                           -- the term under which it was sent

    quiet boolean NOT NULL DEFAULT false,     -- for the inbox only
    seen boolean NOT NULL DEFAULT false,      -- the listener has taken it in
    unread boolean NOT NULL DEFAULT true,
    read_at timestamptz,
    wake_at timestamptz,                      -- a --wake-in, or when an awaited answer starts waking
    depth integer DEFAULT 0,                  -- null: reading it leaves the reader's level alone
    causes bigint[],                          -- the requests that led to it
    board_key text,                           -- the key whose write this reports

    -- For a request or decision.
    acked_at timestamptz,
    held boolean NOT NULL DEFAULT false,      -- nested too deeply
    remind_after interval,
    remind_at timestamptz,                    -- on the recipient's reminder clock
    reminded boolean NOT NULL DEFAULT false,
    deadline timestamptz,
    produces text,                            -- the key that its recipient is to write
    outcome text,                             -- answered, failed or cancelled
    closed_at timestamptz,
    is_open boolean GENERATED ALWAYS AS (kind IN ('request', 'decision') AND outcome IS NULL) STORED
);
-- Each index holds only mail that is in play, so old mail costs nothing.
CREATE INDEX handoff_unseen ON agent_org_handoff (recipient) WHERE NOT seen;
CREATE INDEX handoff_unread ON agent_org_handoff (recipient, quiet, id) WHERE unread;
CREATE INDEX handoff_owed ON agent_org_handoff (recipient, remind_at) WHERE is_open;
CREATE INDEX handoff_asked ON agent_org_handoff (sender) WHERE is_open;
CREATE INDEX handoff_wake_at ON agent_org_handoff (recipient, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX handoff_deadline ON agent_org_handoff (recipient, deadline)
    WHERE is_open AND deadline IS NOT NULL;
CREATE INDEX handoff_replies ON agent_org_handoff (reply_to) WHERE reply_to IS NOT NULL;
CREATE INDEX handoff_caused ON agent_org_handoff (sender, id) WHERE causes IS NOT NULL;
CREATE UNIQUE INDEX handoff_once ON agent_org_handoff (sender, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

-- A blocking wait. It counts only while its connection holds the matching advisory lock.
CREATE UNLOGGED TABLE waiter (
    id integer GENERATED ALWAYS AS IDENTITY (CYCLE) PRIMARY KEY,
    seat text NOT NULL,
    request bigint NOT NULL
);
CREATE INDEX waiter_seat ON waiter (seat);
