"""The read-only status page, with /metrics and /healthz beside it."""
