"""The codex engine."""
