"""The supervisor's issues on GitHub. PyGithub is large, so these are imported lazily."""
