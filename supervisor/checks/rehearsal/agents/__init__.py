"""Stand-ins for the engines. Each speaks its engine's protocol to the real runner, for one turn."""
