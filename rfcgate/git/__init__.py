"""Reading a repository and its history. Nothing here knows the gate's rules."""
