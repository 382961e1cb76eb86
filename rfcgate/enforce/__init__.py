"""The places where the rules run: local hooks, CI and a git server."""
