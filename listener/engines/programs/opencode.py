"""The opencode engine."""
