"""The places where the rules run: local hooks, CI and a git server."""

PROBE_VARIABLE = "RFCGATE_PROBE"
"""Set by `doctor` to a file. A hook that reaches the gate creates it, and judges nothing."""
