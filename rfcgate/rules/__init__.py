"""The verdict on one commit, and the ledger that is carried from each commit to the next."""
