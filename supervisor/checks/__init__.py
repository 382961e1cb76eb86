"""What the supervisor looks at. Each check returns a Result, and alerts nobody itself."""
