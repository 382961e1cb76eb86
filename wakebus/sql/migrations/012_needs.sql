-- A failed request or a crashed session needs a person until it is dismissed.
ALTER TABLE agent_org_handoff ADD dismissed boolean NOT NULL DEFAULT false;
ALTER TABLE session ADD dismissed boolean NOT NULL DEFAULT false;

-- Earlier ones are history.
UPDATE agent_org_handoff SET dismissed = true WHERE outcome = 'failed';
UPDATE session SET dismissed = true WHERE exit_status <> 0;

CREATE INDEX handoff_failed ON agent_org_handoff (recipient, closed_at)
    WHERE outcome = 'failed' AND NOT dismissed;
CREATE INDEX session_failed ON session (seat) WHERE exit_status <> 0 AND NOT dismissed;

-- Mail to a person that a page has told of.
ALTER TABLE agent_org_handoff ADD paged boolean NOT NULL DEFAULT false;
UPDATE agent_org_handoff SET paged = true
WHERE unread AND seen AND NOT quiet AND recipient IN (SELECT name FROM seat WHERE human AND NOT news);
