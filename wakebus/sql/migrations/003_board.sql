-- Every version of every key. A null value is a deletion.
CREATE TABLE board_version (
    key text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    value text,
    author text NOT NULL,                     -- a seat, wakebus, or file@HOST
    written_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    latest boolean NOT NULL DEFAULT true,
    PRIMARY KEY (key, version)
);
CREATE UNIQUE INDEX board_latest ON board_version (key) WHERE latest;
CREATE INDEX board_spelling ON board_version (lower(key)) WHERE latest AND value IS NOT NULL;

-- Rows to lock, since a key may not exist yet and advisory locks run out in a long transaction.
CREATE TABLE board_lock (name text COLLATE "C" PRIMARY KEY);

CREATE TABLE board_watch (
    key text COLLATE "C" NOT NULL,
    seat text NOT NULL,
    declared boolean NOT NULL DEFAULT false,  -- in wakebus.yaml
    PRIMARY KEY (key, seat)
);
CREATE INDEX board_watch_seat ON board_watch (seat);

-- Only promises that are still open.
CREATE TABLE board_promise (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key text COLLATE "C" NOT NULL,
    seat text NOT NULL,
    request bigint                            -- the open request that is to produce the key
);
CREATE INDEX board_promise_key ON board_promise (key);
CREATE INDEX board_promise_seat ON board_promise (seat);

-- The version that each file of a mirror last held, which tells an edit from a file that is behind.
CREATE TABLE board_file (
    mirror text NOT NULL,                     -- HOST:FOLDER
    key text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    PRIMARY KEY (mirror, key)
);

CREATE INDEX handoff_board ON agent_org_handoff (board_key)
    WHERE unread AND board_key IS NOT NULL;
