"""Git checkouts: the one that a seat names, and the worktree that it has of its own."""
