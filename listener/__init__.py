"""The wake listener: one process per host, which wakes the seat that must act.

Postgres makes every decision (wakebus/sql/functions). This package hears the doorbell, asks what to
do, and starts or ends processes. Nothing that it holds in memory matters after a restart: it reads
the tables again, and adopts the sessions that outlived it.
"""
