-- Each row also holds the running totals before it. So the spend in any window is the difference
-- between two rows, however many lie between them.
CREATE TABLE model_call (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL,
    seat text NOT NULL,
    session bigint,
    key text NOT NULL,                        -- chosen by the reporter, so that a repeat is known
    requests bigint[] NOT NULL,               -- those in hand, which share its cost
    tasks bigint[] NOT NULL,
    model text NOT NULL,
    input_tokens bigint NOT NULL,             -- not cached
    cache_read_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    tokens numeric GENERATED ALWAYS AS (
        input_tokens + cache_read_tokens + cache_write_tokens + output_tokens) STORED,
    usd numeric NOT NULL,
    bus_tokens_before numeric NOT NULL,
    bus_usd_before numeric NOT NULL,
    seat_tokens_before numeric NOT NULL,
    seat_usd_before numeric NOT NULL,
    CONSTRAINT nothing_is_refunded CHECK (
        least(input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, usd) >= 0
        AND usd < 'infinity')
);
CREATE UNIQUE INDEX model_call_once ON model_call (seat, key);
CREATE INDEX model_call_time ON model_call (at, id);
CREATE INDEX model_call_seat_time ON model_call (seat, at, id);

-- All that a seat has ever spent on a model. It is never pruned.
CREATE TABLE seat_usage (
    seat text NOT NULL,
    model text NOT NULL,
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,             -- cached ones included
    output_tokens bigint NOT NULL,
    usd numeric NOT NULL,
    price_known boolean NOT NULL,             -- at its last call
    PRIMARY KEY (seat, model)
);

-- Earlier totals name no model, so they have no price.
INSERT INTO seat_usage
SELECT seat, '', 0, sum(input_tokens), sum(output_tokens), 0, true FROM session
WHERE input_tokens > 0 OR output_tokens > 0 GROUP BY seat;

ALTER TABLE session ADD usd numeric NOT NULL DEFAULT 0;

-- A limit over a sliding window, for a seat or, with '', for the whole bus.
CREATE TABLE budget (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    seat text NOT NULL,
    unit text NOT NULL CHECK (unit IN ('usd', 'tokens')),
    amount numeric NOT NULL CHECK (amount > 0),
    span interval NOT NULL,
    hosts text[] NOT NULL,                    -- those whose files declare it
    warned_at timestamptz,
    told_at timestamptz,                      -- when the operator last heard that it ran out
    exhausted_until timestamptz,
    UNIQUE (seat, unit, amount, span)
);

-- What a person has added. It counts for as long as spend from the same moment would.
CREATE TABLE budget_addition (
    seat text NOT NULL,
    unit text NOT NULL,
    amount numeric NOT NULL CHECK (amount > 0),
    added_by text NOT NULL,
    at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX budget_addition_time ON budget_addition (seat, unit, at);

-- What a request has cost, with all that it led to, and its budget if it has one.
CREATE TABLE account (
    request bigint PRIMARY KEY,
    is_task boolean NOT NULL,
    lineage bigint[] NOT NULL,                -- itself, and every request that led to it
    shares numeric[] NOT NULL,                -- how much of its own spend each of those bears
    input_tokens numeric NOT NULL DEFAULT 0,
    output_tokens numeric NOT NULL DEFAULT 0,
    usd numeric NOT NULL DEFAULT 0,
    unit text CHECK (unit IN ('usd', 'tokens')),
    amount numeric CHECK (amount > 0),
    warned boolean NOT NULL DEFAULT false,
    exhausted_at timestamptz,
    CONSTRAINT a_budget_has_both CHECK ((unit IS NULL) = (amount IS NULL))
) WITH (fillfactor = 70);
CREATE INDEX account_exhausted ON account (exhausted_at) WHERE exhausted_at IS NOT NULL;
CREATE INDEX account_budgeted ON account (request) WHERE unit IS NOT NULL;

ALTER TABLE seat
    ADD reports_usage boolean NOT NULL DEFAULT false,  -- a command that has reported a model call
    ADD tasks_checked_at timestamptz,         -- its mail is set aside for tasks exhausted by then
    ADD askers_told_until timestamptz;        -- they know that a budget defers it until then
