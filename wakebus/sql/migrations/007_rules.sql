ALTER TABLE session ADD CONSTRAINT known_origin CHECK (origin IN ('boot', 'connect', 'notify'));
