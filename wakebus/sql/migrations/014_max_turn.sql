-- Of an engine seat. Its runner enforces this, and the sweep checks that it does.
ALTER TABLE seat ADD max_turn interval;
