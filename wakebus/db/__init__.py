"""Postgres: connections, the doorbell, the schema, roles, the embedded server and backups."""
