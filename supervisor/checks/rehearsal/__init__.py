"""The rehearsal: the installed code is run through the manual's promises, on a throwaway bus.

`running` starts it and collects the outcome, and `check` is the supervisor's use of that. The
process that it starts is `worker`, which runs the `steps` on the buses of `trial`.
"""
