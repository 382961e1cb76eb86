"""Errors, text, durations, redaction and processes. It knows nothing about the bus."""
