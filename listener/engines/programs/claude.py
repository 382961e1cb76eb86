"""The claude engine."""
