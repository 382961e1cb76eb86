"""The wake listener: one process per host, which wakes the seat that must act.

Postgres has the last word on every decision (wakebus/sql/functions). This package hears the
doorbell, asks what to do, and does it to processes. Nothing that it holds in memory matters after
a restart: it reads the tables again, and adopts the sessions that outlived it.
"""
