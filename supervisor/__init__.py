"""The supervisor: proves from outside that mail still wakes seats, and says once when it stops.

`monitor` runs the `checks` that `plan` lists, each on its own clock. The rules in `incidents` turn
their problems into incidents, which `store` keeps in a file and `alerts` delivers.

Nothing here imports the listener, so that a bug of the listener's cannot hide itself.
"""
