"""`cw doctor`: examinations of this host's set-up, which change nothing."""
