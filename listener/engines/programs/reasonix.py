"""The reasonix engine."""
