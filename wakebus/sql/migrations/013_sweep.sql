-- A fingerprint of each function and trigger as it was installed, by name.
ALTER TABLE bus ADD installed jsonb NOT NULL DEFAULT '{}';

-- What happened before a limit was last changed is not judged by it.
ALTER TABLE seat ADD limits_since timestamptz NOT NULL DEFAULT now();
ALTER TABLE host
    ADD limits_since timestamptz NOT NULL DEFAULT now(),
    ADD sessions_listed_at timestamptz;       -- its last heartbeat that named its live sessions

ALTER TABLE worker ADD code text;             -- the digest of the code that it loaded

-- What looked late at the sweep's last look, and since when it has.
CREATE UNLOGGED TABLE suspect (
    rule text NOT NULL,
    host text NOT NULL,
    subject text NOT NULL,
    note text NOT NULL,
    since timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (rule, host, subject, note)
);

-- The decisions on RFCs that their authors have been woken for.
CREATE TABLE rfc_decision (key text PRIMARY KEY);
