-- A tool call that an agent may make only if a person says so, and that person's decision.
CREATE TABLE approval (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    seat text NOT NULL,
    session bigint NOT NULL,
    tool text NOT NULL,
    input text NOT NULL,                      -- JSON with sorted keys, so equal calls are equal text
    serves bigint[] NOT NULL,                 -- the requests that the seat had in hand
    holds_back bigint[] NOT NULL DEFAULT '{}',  -- those that found too many waiting to ask
    asked_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    state text NOT NULL DEFAULT 'pending' CHECK (
        state IN ('pending', 'once', 'used', 'always', 'denied', 'revoked', 'withdrawn')),
    decided_by text,
    decided_at timestamptz,
    reason text,
    CONSTRAINT a_decision_has_a_person CHECK (
        state IN ('pending', 'withdrawn') OR decided_by IS NOT NULL)
);
CREATE INDEX approval_in_force ON approval (seat, state) WHERE state IN ('pending', 'once', 'always');
CREATE INDEX approval_recent ON approval (seat, asked_at);
CREATE INDEX approval_serves ON approval USING gin (serves);
