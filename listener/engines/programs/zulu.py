"""The zulu engine."""
