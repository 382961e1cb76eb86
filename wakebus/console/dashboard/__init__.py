"""The console in a browser, with /metrics and /healthz beside it."""
