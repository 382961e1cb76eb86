"""Change control for a git repository: two signatures before protected paths change.

The Python interface is `rfcgate.api`. Nothing is imported here, so the command starts quickly.
"""
