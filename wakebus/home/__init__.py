"""Where a bus lives on this machine: its paths, applied config, logs and session files."""
