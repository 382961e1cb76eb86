"""The supervisor: proves from outside that mail still wakes seats, and says once when it stops.

Checks (`plan`) run on their own clocks (`monitor`) and report problems. Pure rules (`incidents`)
turn those into incidents in a file (`state`), which `mirror` and `paging` deliver.

Nothing here imports the listener: a watcher that shares the bug sees nothing.
"""
