CREATE TABLE schedule (
    name text PRIMARY KEY,
    hosts text[] NOT NULL,                    -- those whose files declare it. Any of them may send it
    cron text NOT NULL,
    timezone text NOT NULL,
    recipient text NOT NULL,
    body text NOT NULL,
    budget_unit text,
    budget_amount numeric,
    next_at timestamptz,                      -- null until a listener has worked it out
    last_request bigint,
    skipped integer NOT NULL DEFAULT 0        -- runs in a row that found last_request still open
);
