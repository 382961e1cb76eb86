ALTER TABLE board_file
    ADD COLUMN modified bigint,                            -- the file's time then, in nanoseconds
    ADD COLUMN left_empty boolean NOT NULL DEFAULT false;  -- and KEY.error was written for that

-- Holds no committed rows. Its constraint is a lock on the paths of new keys: see check_new_key.
CREATE UNLOGGED TABLE board_path_lock (
    span numrange NOT NULL,
    EXCLUDE USING gist (span WITH &&)
);

-- One row once the bus has been restored from a backup, for the latest restore.
CREATE TABLE last_restore (
    restored_at timestamptz NOT NULL DEFAULT now(),
    mirrors_reset text[] NOT NULL DEFAULT '{}'  -- the hosts that have set their newer files aside
);
