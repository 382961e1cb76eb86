"""`cw demo` and its scripted agents."""
