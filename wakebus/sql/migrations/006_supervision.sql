-- The canaries that the leading supervisor runs, so that every host judges health by the same list.
ALTER TABLE supervision ADD canaries jsonb NOT NULL DEFAULT '[]';
