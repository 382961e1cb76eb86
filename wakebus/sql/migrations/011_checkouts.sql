ALTER TABLE seat
    ADD checkout text,                        -- the git checkout that it takes turns in, on its host
    ADD awaits_checkout_since timestamptz;
CREATE INDEX seat_checkout ON seat (host, checkout) WHERE checkout IS NOT NULL;

-- The commits that an answer came with.
CREATE TABLE answer_commit (
    answer bigint NOT NULL,
    place integer NOT NULL,                   -- from 1, oldest first
    request bigint NOT NULL,
    tasks bigint[] NOT NULL,
    seat text NOT NULL,
    branch text NOT NULL,
    sha text NOT NULL,
    subject text NOT NULL,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (answer, place)
);
CREATE INDEX answer_commit_known ON answer_commit (seat, sha);
CREATE INDEX answer_commit_request ON answer_commit (request);
