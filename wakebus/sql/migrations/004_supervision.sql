-- Since when the host's heartbeats have been unbroken. Nothing on it is blamed for earlier time.
ALTER TABLE host ADD COLUMN awake_since timestamptz NOT NULL DEFAULT now();

-- Each host's `cw monitor`, and what it alone can see of that host's listener.
CREATE TABLE supervisor (
    host text PRIMARY KEY,
    heartbeat_at timestamptz NOT NULL,
    resident boolean NOT NULL,                -- long-running, so its heartbeats are expected
    inspection jsonb
);

-- One row: which supervisor alerts for the bus, and what its successor needs to carry on.
CREATE TABLE supervision (
    leader text,
    leader_rank integer NOT NULL DEFAULT 0,
    leads_until timestamptz NOT NULL DEFAULT '-infinity',
    state text,
    silence jsonb
);
INSERT INTO supervision DEFAULT VALUES;

CREATE TABLE beacon (
    name text PRIMARY KEY,
    sent_at timestamptz NOT NULL
);

-- The hidden seats of canaries in flight, so that those of a killed supervisor are found.
CREATE TABLE canary_seat (
    name text PRIMARY KEY,
    after_mail bigint NOT NULL,               -- all its mail has a higher id
    expires_at timestamptz NOT NULL
);

-- The newest 20,000 results.
CREATE TABLE canary_run (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    canary text NOT NULL,
    host text,
    at timestamptz NOT NULL DEFAULT now(),
    status text NOT NULL,                     -- ok, failing, or skipped for an excused miss
    stage text,                               -- where it missed
    latency_ms double precision
);
CREATE INDEX canary_run_latest ON canary_run (canary, host, id);
